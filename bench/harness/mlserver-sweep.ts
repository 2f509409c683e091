import { startMlserver } from '../../test/interop/peers/index.js';
import type { Run } from './comparison.js';
import { bestOf, type Contender } from './rounds.js';
import { v2Forest } from './traffic.js';
import { underWrk } from './wrk.js';

/** Its parallel workers, then its batcher's size and wait, unless that is off. */
type Setting = readonly [workers: number, size?: number, waitMs?: number];

/** MLServer at the fastest of these settings, under 64 clients. */
export function bestMlserver(run: Run, model: 'forest' | 'onnx', settings: readonly Setting[]): Promise<Contender> {
  return bestOf(run, settings, async ([parallelWorkers, size, waitMs = 0]) => {
    const batching = size ? { maxBatchSize: size, maxBatchTimeSeconds: waitMs / 1000 } : undefined;
    const peer = await run.own(startMlserver({ models: [model], parallelWorkers, batching }));
    const batches = size ? `batches of ${size} within ${waitMs} ms` : 'no batching';
    const name = `MLServer ${peer.version}, ${batches}, ${parallelWorkers} parallel workers`;
    return underWrk(name, [peer], v2Forest(model, peer.expected));
  });
}
