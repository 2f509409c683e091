import { forestOnnx, startTriton } from '../test/interop/peers/index.js';
import type { Comparison, Row, Run } from './harness/comparison.js';
import { bestMlserver } from './harness/mlserver-sweep.js';
import { bestOf, type Contender, fastest, interleave, type Series, throughputRow } from './harness/rounds.js';
import { startGateway } from './harness/servers.js';
import { median, ratios, spread } from './harness/spread.js';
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

function ahead(what: string, ours: Series, theirs: Series): Row {
  const gain = ratios(ours.perSecond, theirs.perSecond);
  return { what, measured: spread(gain, 'x'), target: 'over 1x', met: median(gain) > 1 };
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
  const gateway = await run.own(
    startGateway({ type: 'onnx', path, intraOpThreads: 1 }, { forest: { batching: true } }),
  );
  const ours = underWrk('The gateway, in process', [gateway], v2Forest('forest', expected));
  const all = await interleave(run, [ours, mlserver, ...tritons], { seconds: 3 });
  return [
    ...all.map(throughputRow),
    ahead("Throughput, gateway over MLServer's best", all[0]!, all[1]!),
    ahead("Throughput, gateway over Triton's best", all[0]!, fastest(all.slice(2))),
  ];
};
