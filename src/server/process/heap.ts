import { getHeapStatistics } from 'node:v8';
import { collectGarbage } from '../../core/garbage.js';
import { type Budget, Holder } from '../../core/memory/budget.js';

// The heap of a process that is the gateway's own. A library user's is not ours to tune.

const CHECK_MS = 2_000;
/** Buffers that no request holds, past which they are worth a collection. */
const SPARE_BYTES = 128 * 2 ** 20;

/** V8 frees buffers only when it needs room for more, so after a flood an idle process would keep them all. */
export function sweepAfterFloods(budget: Budget): void {
  let kept = 0;
  const spare = () => getHeapStatistics().external_memory - budget.parts[Holder.main]!;
  setInterval(() => {
    // What a collection has left, such as caches and models, is no garbage.
    kept = Math.min(kept, spare());
    if (spare() - kept < SPARE_BYTES) return;
    collectGarbage();
    setImmediate(() => {
      kept = Math.max(0, spare());
    });
  }, CHECK_MS).unref();
}
