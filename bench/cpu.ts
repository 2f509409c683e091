import type { Comparison } from './harness/comparison.js';
import { interleave } from './harness/rounds.js';
import { startFake, startGateway, startNginx } from './harness/servers.js';
import { atMost, ratios, spread } from './harness/spread.js';
import { translatedSum, V2_SUM } from './harness/traffic.js';
import { underWrk } from './harness/wrk.js';

export const cpu: Comparison = async (run) => {
  const fake = await run.own(startFake());
  const gateway = (batching: boolean) => run.own(startGateway({ type: 'v2', url: fake.url }, { sum: { batching } }));
  const [nginx, batched, unbatched] = await Promise.all([run.own(startNginx(fake)), gateway(true), gateway(false)]);
  const contenders = [
    underWrk(`nginx ${nginx.version}, proxying`, [nginx, fake], V2_SUM),
    underWrk('The gateway, translating, batched', [batched, fake], translatedSum()),
    underWrk('The gateway, translating, unbatched', [unbatched, fake], translatedSum()),
  ];
  const all = await interleave(run, contenders, { seconds: 2 });
  const overNginx = (at: number): number[] => ratios(all[at]!.cpuUs, all[0]!.cpuUs);
  return [
    ...all.map(({ name, cpuUs, perSecond }) => ({
      what: name,
      measured: `${spread(cpuUs, 'µs')} at ${spread(perSecond, 'req/s')}`,
    })),
    atMost('CPU per request, batched over nginx', overNginx(1), 2, 'x'),
    atMost('CPU per request, unbatched over nginx', overNginx(2), 6, 'x'),
  ];
};
