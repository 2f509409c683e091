import { setTimeout as sleep } from 'node:timers/promises';
import { startMlflow } from '../test/interop/peers/index.js';
import { drawChart, type Panel } from './harness/chart.js';
import type { Comparison } from './harness/comparison.js';
import { drained } from './harness/proc.js';
import { fastest, interleave, type Series, throughputRow } from './harness/rounds.js';
import { startGateway } from './harness/servers.js';
import { atLeast, atMost, median, ratios, spread } from './harness/spread.js';
import { mlflowForest } from './harness/traffic.js';
import { underWrk, wrk } from './harness/wrk.js';

const CLIENTS = [1, 4, 16, 64];
/** Under 64 clients a direct answer takes about a second, and a p99 needs several hundred of them. */
const SLOW_SECONDS: Record<number, number> = { 16: 3, 64: 10 };

const LEARNING_SECONDS = 15;

/** The end of the first second in which the gateway answered at this rate, by its own count. */
async function secondsToReach(perSecond: number, url: string, load: Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  const counts = [0];
  let seconds = Infinity;
  while (seconds === Infinity && counts.length < 4 * LEARNING_SECONDS) {
    await sleep(startedAt + 250 * counts.length - performance.now());
    const metrics = await (await fetch(`${url}/metrics`)).text();
    counts.push(Number(/^tensorgate_requests_total\{.*\} (\d+)/m.exec(metrics)?.[1] ?? 0));
    if (counts.at(-1)! - (counts.at(-5) ?? 0) >= perSecond) seconds = (counts.length - 1) / 4;
  }
  await load;
  return seconds;
}

export const mlflow: Comparison = async (run) => {
  const [one, two] = await Promise.all([run.own(startMlflow()), run.own(startMlflow('forest', { workers: 2 }))]);
  const backend = { type: 'mlflow', url: one.url, mlmodel: one.mlmodelPath } as const;
  const proxy = await run.own(startGateway(backend, { forest: { batching: true } }));
  const traffic = mlflowForest(one.expected);

  const steps: { gateway: Series; direct: Series; all: Series[] }[] = [];
  for (const clients of CLIENTS) {
    const isLast = clients === CLIENTS.at(-1);
    const seconds = SLOW_SECONDS[clients];
    const contenders = [
      underWrk('Through the gateway, to 1 worker', [proxy, one], traffic, clients),
      { ...underWrk(`MLflow ${one.version} direct, 1 worker`, [one], traffic, clients), seconds },
      { ...underWrk(`MLflow ${two.version} direct, 2 workers`, [two], traffic, clients), seconds },
    ];
    const plan = { seconds: isLast ? 5 : 2, warmUp: isLast || clients === 1 };
    const all = await interleave(isLast || !run.quick ? run : { ...run, rounds: 1 }, contenders, plan);
    steps.push({ gateway: all[0]!, direct: fastest(all.slice(1)), all });
  }

  const panel = (title: string, key: 'perSecond' | 'p99Ms'): Panel => ({
    title,
    direct: steps.map(({ direct }) => median(direct[key])),
    gateway: steps.map(({ gateway }) => median(gateway[key])),
  });
  run.chart(drawChart(CLIENTS, [panel('Requests per second', 'perSecond'), panel('p99 latency, ms', 'p99Ms')]));

  const { gateway, direct, all } = steps.at(-1)!;
  const learning: number[] = [];
  for (let round = 0; round < run.rounds; round++) {
    const fresh = await run.own(startGateway(backend, { forest: { batching: true } }));
    learning.push(
      await secondsToReach(0.8 * median(gateway.perSecond), fresh.url, wrk(fresh.url, traffic, 64, LEARNING_SECONDS)),
    );
    await fresh.stop();
    await drained([one.pid]);
  }
  const p99 = ratios(gateway.p99Ms, direct.p99Ms);
  return [
    ...all.map(throughputRow),
    atLeast('Throughput, gateway over the same server direct', ratios(gateway.perSecond, all[1]!.perSecond), 70, 'x'),
    atMost('Time from a new process to 80% of that throughput', learning, 5, 's'),
    {
      what: 'Throughput, gateway over the faster direct',
      measured: spread(ratios(gateway.perSecond, direct.perSecond), 'x'),
    },
    {
      what: 'p99, gateway over the faster direct',
      measured: spread(p99, 'x'),
      target: 'under 1x',
      met: median(p99) < 1,
    },
  ];
};
