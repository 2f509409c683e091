import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { collectGarbage } from '../../core/garbage.js';
import { type Budget, Holder } from '../../core/memory/budget.js';

// The heap of a process that is the gateway's own. A library user's is not ours to tune.

const CHECK_MS = 2_000;
/** Buffers that no request holds, past which they are worth a collection even though it holds up the calls under way. */
const SPARE_BYTES = 256 * 2 ** 20;
/** The same, for those that have lain since the last check with few added, while no large request is under way. */
const RESTING_BYTES = 16 * 2 ** 20;

/** What may be allocated between two full collections. */
const HEADROOM_BYTES = 96 * 2 ** 20;

export function tuneHeap(budget: Budget): void {
  // Or V8 collects young objects when their space is four fifths full. Each time, it copies every call under way.
  setFlagsFromString('--no-minor-gc-task');
  const sweep = sweeper(budget);
  const check = (): void => {
    leaveHeadroom(budget);
    sweep();
  };
  check();
  setInterval(check, CHECK_MS).unref();
}

/**
 * V8 collects once the heap and the new buffers together have grown by a part of the heap. Ours is small, so that would
 * be every few large tensors. The flag holds for all threads, and is left off while one of them has a large heap.
 */
function leaveHeadroom({ parts }: Budget): void {
  const largest = Math.max(getHeapStatistics().used_heap_size / 2, parts[Holder.threadHeap]!);
  const percent = Math.min(Math.round((100 * HEADROOM_BYTES) / largest), 300);
  setFlagsFromString(`--heap-growing-percent=${percent < 100 ? 0 : percent}`);
}

/** V8 frees buffers only when it needs room for more, so after a flood an idle process would keep them all. */
function sweeper(budget: Budget): () => void {
  const { parts } = budget;
  const spare = () => getHeapStatistics().external_memory - parts[Holder.main]!;
  /** What a collection has left, such as caches and models, is no garbage. */
  let kept = 0;
  let before = 0;
  return () => {
    const now = spare();
    const isResting = Math.abs(now - before) < RESTING_BYTES / 8 && budget.used < RESTING_BYTES;
    before = now;
    kept = Math.max(0, Math.min(kept, now));
    if (now - kept < (isResting ? RESTING_BYTES : SPARE_BYTES)) return;
    collectGarbage();
    setImmediate(() => {
      // A message has its whole buffer before it has paid for it.
      if (parts[Holder.main]! < RESTING_BYTES) kept = spare();
    });
  };
}
