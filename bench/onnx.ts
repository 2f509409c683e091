import { forestOnnx, startTriton } from '../test/interop/peers/index.js';
import type { Comparison, Run } from './harness/comparison.js';
import { bestMlserver } from './harness/mlserver-sweep.js';
import { bestOf, type Contender, fastest, interleave, throughputRow } from './harness/rounds.js';
import { startGateway } from './harness/servers.js';
import { atLeast, ratios } from './harness/spread.js';
import { v2Forest } from './harness/traffic.js';
import { underWrk } from './harness/wrk.js';

/** Each setting is a number of instances, then the dynamic batcher's delay, unless that is off. */
function bestTriton(run: Run, settings: readonly [instances: number, delayUs?: number][]): Promise<Contender> {
  return bestOf(run, settings, async ([instances, delayUs]) => {
    const batching = delayUs === undefined ? undefined : { maxQueueDelayMicroseconds: delayUs };
    const peer = await run.own(startTriton({ models: ['forest'], instances, batching }));
    const batches = batching ? `dynamic batching within ${delayUs} µs` : 'no batching';
    const name = `Triton ${peer.version}, Python backend × ${instances}, ${batches}`;
    return underWrk(name, [peer], v2Forest('forest', peer.expected));
  });
}

export const onnx: Comparison = async (run) => {
  const { path, expected } = await forestOnnx();
  const mlserver = await bestMlserver(run, 'onnx', [[0, 32, 5], [0, 64, 10], [0], [2, 32, 5]]);
  const tritons = [
    await bestTriton(run, [[1], [2]]),
    await bestTriton(run, [
      [1, 0],
      [1, 2000],
      [2, 500],
    ]),
  ];
  const gateways = [];
  for (const instances of [1, 2]) {
    const gateway = await run.own(
      startGateway({ type: 'onnx', path, intraOpThreads: 1, instances }, { forest: { batching: true } }),
    );
    gateways.push(underWrk(`The gateway, in process × ${instances}`, [gateway], v2Forest('forest', expected)));
  }
  const all = await interleave(run, [...gateways, mlserver, ...tritons], { seconds: 3 });
  const ours = fastest(all.slice(0, 2)).perSecond;
  return [
    ...all.map(throughputRow),
    atLeast("Throughput, gateway's best over MLServer's", ratios(ours, all[2]!.perSecond), 1, 'x'),
    atLeast("Throughput, gateway's best over Triton's", ratios(ours, fastest(all.slice(3)).perSecond), 1.3, 'x'),
  ];
};
