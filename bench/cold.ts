import { setTimeout as sleep } from 'node:timers/promises';
import type { Comparison, Row } from './harness/comparison.js';
import { startFake, startGateway } from './harness/servers.js';
import { median, quantile, ratios, spread } from './harness/spread.js';
import { JSON_HEADERS, post, translatedSum } from './harness/traffic.js';
import { wrk } from './harness/wrk.js';

const REQUESTS = 1000;

/** Makes `REQUESTS` calls. */
type Load = (call: () => Promise<void>) => Promise<unknown>;

const looping: Load = (call) => {
  let left = REQUESTS;
  const client = async (): Promise<void> => {
    while (left-- > 0) await call();
  };
  return Promise.all(Array.from({ length: 64 }, client));
};

/** Sends `size(turn)` calls every `everyMs`, whatever becomes of them. */
const paced =
  (everyMs: number, size: (turn: number) => number): Load =>
  async (call) => {
    const calls: Promise<void>[] = [];
    for (let turn = 0; calls.length < REQUESTS; turn++) {
      calls.push(...Array.from({ length: size(turn) }, call));
      await sleep(everyMs);
    }
    await Promise.all(calls);
  };

const CASES: Record<string, readonly [model: string, Load]> = {
  '100 ms a row, any number of calls at once; 64 looping clients': ['per-row', looping],
  'The same; bursts of 100': ['per-row', paced(400, () => 100)],
  'The same; a step from 20 to 400 requests a second': ['per-row', paced(50, (turn) => (turn < 40 ? 1 : 20))],
  'No declared outputs, 8 ms a call, and 2 s for the first; 200 requests a second': ['slow-start', paced(10, () => 2)],
};

/** A model's first requests on real sockets, with batching on and off. */
export const cold: Comparison = async (run) => {
  const rows: Row[] = [];
  for (const [what, [upstreamModel, load]] of Object.entries(CASES)) {
    const figures = {
      on: { p50: [] as number[], p99: [] as number[] },
      off: { p50: [] as number[], p99: [] as number[] },
    };
    for (let round = 0; round < run.rounds; round++) {
      for (const side of ['on', 'off'] as const) {
        const fake = await run.own(startFake());
        const models = { sum: { batching: true }, cold: { upstreamModel, batching: side === 'on' } };
        const gateway = await run.own(startGateway({ type: 'v2', url: fake.url }, models));
        // The process is warmed up on another model, so that only the controller is cold.
        await wrk(gateway.url, translatedSum(), 64, 1);
        const { path, cases } = translatedSum('cold');
        const times: number[] = [];
        await load(async () => {
          const sentAt = performance.now();
          const answer = await post(gateway.url + path, Buffer.from(JSON.stringify(cases[0]!.body)), JSON_HEADERS);
          if (!answer.includes(cases[0]!.expected)) throw new Error(`a wrong answer: ${answer}`);
          times.push(performance.now() - sentAt);
        });
        figures[side].p50.push(quantile(times, 0.5));
        figures[side].p99.push(quantile(times, 0.99));
        await Promise.all([gateway.stop(), fake.stop()]);
      }
    }
    const [p50, p99] = [ratios(figures.on.p50, figures.off.p50), ratios(figures.on.p99, figures.off.p99)];
    rows.push({
      what,
      measured: `p50 ${spread(p50, 'x')}; p99 ${spread(p99, 'x')}`,
      target: '1.1x; 2.5x',
      met: median(p50) <= 1.1 && median(p99) <= 2.5,
    });
  }
  return rows;
};
