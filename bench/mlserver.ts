import { startMlserver } from '../test/interop/peers/index.js';
import type { Comparison } from './harness/comparison.js';
import { bestMlserver } from './harness/mlserver-sweep.js';
import { fastest, interleave, throughputRow } from './harness/rounds.js';
import { startGateway } from './harness/servers.js';
import { atLeast, ratios } from './harness/spread.js';
import { v2Forest } from './harness/traffic.js';
import { underWrk } from './harness/wrk.js';

export const mlserver: Comparison = async (run) => {
  const inProcess = await bestMlserver(run, 'forest', [
    [0, 64, 20],
    [0, 64, 5],
    [0, 32, 10],
    [0, 16, 2],
  ]);
  const withWorkers = await bestMlserver(run, 'forest', [
    [2, 32, 20],
    [2, 16, 5],
    [1, 32, 10],
  ]);
  const plain = await run.own(startMlserver({ models: ['forest'] }));
  const proxy = await run.own(startGateway({ type: 'v2', url: plain.url }, { forest: { batching: true } }));
  const ours = underWrk(
    'The gateway, to MLServer without batching',
    [proxy, plain],
    v2Forest('forest', plain.expected),
  );
  const all = await interleave(run, [ours, inProcess, withWorkers], { seconds: 3 });
  const gain = ratios(all[0]!.perSecond, fastest(all.slice(1)).perSecond);
  return [...all.map(throughputRow), atLeast("Throughput, gateway over MLServer's best", gain, 3, 'x')];
};
