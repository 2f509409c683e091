import type { Comparison } from './harness/comparison.js';
import { interleave, round } from './harness/rounds.js';
import { startFake, startGateway } from './harness/servers.js';
import { atMost, spread } from './harness/spread.js';
import { V2_SUM } from './harness/traffic.js';
import { underWrk } from './harness/wrk.js';

export const lone: Comparison = async (run) => {
  const fake = await run.own(startFake());
  const proxy = await run.own(startGateway({ type: 'v2', url: fake.url }, { sum: { batching: true } }));
  // One client alone would take minutes to warm the gateway up.
  await round(underWrk('Warming up', [proxy, fake], V2_SUM), run.seconds(10));
  const contenders = [
    underWrk('Direct', [fake], V2_SUM, 1),
    underWrk('Through the gateway, batching on', [proxy, fake], V2_SUM, 1),
  ];
  const all = await interleave(run, contenders, { seconds: 2 });
  const added = all[1]!.p50Ms.map((ms, at) => ms - all[0]!.p50Ms[at]!);
  return [
    ...all.map(({ name, p50Ms }) => ({ what: `${name}, p50`, measured: spread(p50Ms, 'ms') })),
    atMost('Added at p50', added, 0.5, 'ms'),
  ];
};
