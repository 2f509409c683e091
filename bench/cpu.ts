import type { Comparison } from './harness/comparison.js';
import { RELEASE } from './harness/release.js';
import { interleave } from './harness/rounds.js';
import { startFake, startGateway, startNginx, startRelay } from './harness/servers.js';
import { atMost, ratios, spread } from './harness/spread.js';
import { translatedSum, V2_SUM } from './harness/traffic.js';
import { underWrk } from './harness/wrk.js';

export const cpu: Comparison = async (run) => {
  const fake = await run.own(startFake());
  const translating = async (batching: boolean, released: boolean) => {
    const gateway = await run.own(startGateway({ type: 'v2', url: fake.url }, { sum: { batching } }, { released }));
    const name = `${released ? RELEASE : 'The gateway'}, translating, ${batching ? 'batched' : 'unbatched'}`;
    return underWrk(name, [gateway, fake], translatedSum());
  };
  // A path that begins as a page's does is left to the Hono app.
  const mounts = [{ path: '/ui-side', protocol: 'tfserving' as const }];
  const mounted = await run.own(startGateway({ type: 'v2', url: fake.url }, { sum: { batching: true } }, { mounts }));
  const throughHono = { ...translatedSum(), path: `/ui-side${translatedSum().path}` };
  const nginx = await run.own(startNginx(fake));
  const contenders = [
    underWrk(`nginx ${nginx.version}, proxying`, [nginx, fake], V2_SUM),
    await translating(true, false),
    await translating(false, false),
    await translating(true, true),
    await translating(false, true),
    underWrk('The gateway, translating, batched, through Hono', [mounted, fake], throughHono),
    underWrk('A bare `node:http` and undici relay', [await run.own(startRelay(fake)), fake], V2_SUM),
  ];
  const all = await interleave(run, contenders, { seconds: 1, turns: 3 });
  const overNginx = (at: number): number[] => ratios(all[at]!.cpuUs, all[0]!.cpuUs);
  return [
    ...all.map(({ name, cpuUs, perSecond }) => ({
      what: name,
      measured: `${spread(cpuUs, 'µs')} at ${spread(perSecond, 'req/s')}`,
    })),
    { what: 'Over nginx, batched; unbatched', measured: `${spread(overNginx(1), 'x')}; ${spread(overNginx(2), 'x')}` },
    {
      what: 'Over the bare relay, batched; unbatched',
      measured: [1, 2].map((at) => spread(ratios(all[at]!.cpuUs, all[6]!.cpuUs), 'x')).join('; '),
    },
    { what: 'Through Hono over the socket adapter', measured: spread(ratios(all[5]!.cpuUs, all[1]!.cpuUs), 'x') },
    atMost(`CPU per request, batched over ${RELEASE}`, ratios(all[1]!.cpuUs, all[3]!.cpuUs), 0.7, 'x'),
    atMost(`CPU per request, unbatched over ${RELEASE}`, ratios(all[2]!.cpuUs, all[4]!.cpuUs), 0.7, 'x'),
  ];
};
