import type { Comparison } from './harness/comparison.js';
import { RELEASE } from './harness/release.js';
import { interleave, round } from './harness/rounds.js';
import { startFake, startGateway, startRelay } from './harness/servers.js';
import { atMost, ratios, spread } from './harness/spread.js';
import { V2_SUM } from './harness/traffic.js';
import { underWrk } from './harness/wrk.js';

export const lone: Comparison = async (run) => {
  const fake = await run.own(startFake());
  const start = (released: boolean) =>
    run.own(startGateway({ type: 'v2', url: fake.url }, { sum: { batching: true } }, { released }));
  const proxies = {
    'The gateway': await start(false),
    [RELEASE]: await start(true),
    'A bare relay': await run.own(startRelay(fake)),
  };
  const contenders = [underWrk('Direct', [fake], V2_SUM, 1)];
  for (const [name, proxy] of Object.entries(proxies)) {
    // One client alone would take minutes to warm it up.
    await round(underWrk('Warming up', [proxy, fake], V2_SUM), run.seconds(10));
    contenders.push(underWrk(name, [proxy, fake], V2_SUM, 1));
  }
  const [direct, ...all] = await interleave(run, contenders, { seconds: 2, warmUp: false });
  const added = all.map(({ p50Ms }) => p50Ms.map((ms, at) => ms - direct!.p50Ms[at]!));
  return [
    { what: 'Direct, p50', measured: spread(direct!.p50Ms, 'ms') },
    ...all.map(({ name }, at) => ({ what: `${name} adds`, measured: spread(added[at]!, 'ms') })),
    atMost(`Added, over ${RELEASE}`, ratios(added[0]!, added[1]!), 0.6, 'x'),
  ];
};
