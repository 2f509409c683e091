import assert from 'node:assert/strict';
import type { Peer } from '../test/interop/peers/index.js';
import type { Comparison, Row, Run } from './harness/comparison.js';
import { peakMb, residentMb } from './harness/proc.js';
import { startFake, startGateway } from './harness/servers.js';
import { atMost, median, spread } from './harness/spread.js';
import { JSON_HEADERS, post, sum, translatedSum } from './harness/traffic.js';
import { wrk } from './harness/wrk.js';

const CLIENTS = 64;
const BODY_MB = [1, 3, 10, 30];
/** How much more a megabyte of the largest body may cost than one of the smaller bodies. */
const LINEAR = 1.5;

async function underLoad(run: Run, fake: Peer, batching: boolean): Promise<Row> {
  const gateway = await run.own(startGateway({ type: 'v2', url: fake.url }, { sum: { batching } }));
  const peaks: number[] = [];
  for (let round = 0; round < run.rounds; round++) {
    peaks.push(await peakMb(gateway.pid, () => wrk(gateway.url, translatedSum(), CLIENTS, run.seconds(3))));
  }
  await gateway.stop();
  const what = `Peak resident, ${CLIENTS} clients, ${batching ? 'batched' : 'unbatched'}`;
  return { what, measured: spread(peaks, 'MB'), target: 'under 250 MB', met: Math.max(...peaks) < 250 };
}

/** Sends one row of JSON of this size. Each number takes ten bytes with its comma. */
function sender(megabytes: number): (gateway: Peer) => Promise<void> {
  const row = Array.from({ length: megabytes * 1e5 }, (_, at) => (2 * (at % 64) + 1) / 128);
  const body = Buffer.from(JSON.stringify({ instances: [row] }));
  const expected = Math.fround(sum(row));
  return async ({ url }) => {
    const answer = await post(url + translatedSum().path, body, JSON_HEADERS);
    assert.equal(Math.fround((JSON.parse(`${answer}`) as { predictions: [[number]] }).predictions[0][0]), expected);
  };
}

async function bodies(run: Run): Promise<Row[]> {
  const fake = await run.own(startFake('binary'));
  const warmUp = sender(0.1);
  const sizes = BODY_MB.map((size) => ({ size, send: sender(size), ms: [] as number[], mb: [] as number[] }));
  for (let round = 0; round < run.rounds; round++) {
    for (const { send, ms, mb } of sizes) {
      // A process of its own, since one that has grown would hide what the body needs.
      const gateway = await run.own(startGateway({ type: 'v2', url: fake.url }, { sum: {} }));
      for (let call = 0; call < 5; call++) await warmUp(gateway);
      const idle = residentMb(gateway.pid);
      mb.push((await peakMb(gateway.pid, () => send(gateway))) - idle);
      const sentAt = performance.now();
      await send(gateway);
      ms.push(performance.now() - sentAt);
      await gateway.stop();
    }
  }
  const growth = (key: 'ms' | 'mb'): number[] => {
    const perMegabyte = sizes.map((entry) => entry[key].map((value) => value / entry.size));
    const largest = perMegabyte.pop()!;
    return largest.map((value) => value / median(perMegabyte.flat()));
  };
  return [
    ...sizes.map(({ size, ms, mb }) => ({
      what: `A ${size} MB body`,
      measured: `${spread(ms, 'ms')}; ${spread(mb, 'MB')} more resident`,
    })),
    atMost('Time per MB, the largest body over the others', growth('ms'), LINEAR, 'x'),
    atMost('Memory per MB, the largest body over the others', growth('mb'), LINEAR, 'x'),
  ];
}

export const memory: Comparison = async (run) => {
  const fake = await run.own(startFake());
  return [await underLoad(run, fake, true), await underLoad(run, fake, false), ...(await bodies(run))];
};
