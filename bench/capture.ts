import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePorts, type Peer } from '../test/interop/peers/process.js';
import type { Comparison } from './harness/comparison.js';
import { startFake, startGateway } from './harness/servers.js';
import { inSlices } from './harness/slices.js';
import { atLeast, figure, ratios, spread } from './harness/spread.js';
import { translatedSum } from './harness/traffic.js';

/** V8 drops much optimised code when the first clients leave, so there are two. */
const WARM_UP_SECONDS = [2, 8];

export const capture: Comparison = async (run) => {
  const folder = await mkdtemp(join(tmpdir(), 'capture-'));
  const fake = await run.own(startFake());
  const captures = {
    'No capture': undefined,
    'No capture again': undefined,
    'To files': { path: join(folder, 'captured') },
    'To a full disk': { path: join(folder, 'blocked/captured') },
    'To a dead sink': { url: `http://127.0.0.1:${(await freePorts('port')).port}` },
  };

  /** With new processes, since V8 optimises no two alike, and each round starts another of them first. */
  async function round(first: number): Promise<number[]> {
    const all = Object.values(captures);
    const gateways: Peer[] = [];
    for (const turn of all.keys()) {
      const at = (first + turn) % all.length;
      const models = { sum: { batching: true, capture: all[at] } };
      gateways[at] = await run.own(startGateway({ type: 'v2', url: fake.url }, models));
    }
    // Only now, since a gateway would not start with it.
    await writeFile(join(folder, 'blocked'), '');
    try {
      for (const seconds of WARM_UP_SECONDS) await inSlices(gateways, translatedSum(), run.seconds(seconds));
      const rates = await inSlices(gateways, translatedSum(), run.seconds(8));
      console.error(`  ${rates.map(figure).join('; ')} req/s`);
      return rates;
    } finally {
      await Promise.all(gateways.map((gateway) => gateway.stop()));
      await rm(join(folder, 'blocked'));
    }
  }

  const rounds: number[][] = [];
  try {
    while (rounds.length < 2 * run.rounds - 1) rounds.push(await round(rounds.length));
  } finally {
    await rm(folder, { recursive: true });
  }
  const [plain, again, ...others] = Object.keys(captures).map((name, at) => ({
    name,
    rates: rounds.map((rates) => rates[at]!),
  }));
  return [
    { what: plain!.name, measured: spread(plain!.rates, 'req/s') },
    { what: `${again!.name}, over that`, measured: spread(ratios(again!.rates, plain!.rates), 'x') },
    ...others.map(({ name, rates }) => atLeast(`${name}, over that`, ratios(rates, plain!.rates), 0.9, 'x')),
  ];
};
