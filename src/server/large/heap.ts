import { getHeapStatistics } from 'node:v8';
import { collectGarbage } from '../../core/garbage.js';
import type { Budget } from '../../core/memory/budget.js';
import { Holder } from '../../core/memory/budget.js';

/** Garbage up to this is not worth a collection. */
const SLACK_BYTES = 64 * 2 ** 20;
/** The room that a collection has to leave, as a part of what is in use. With less, the next would follow at once. */
const HEADROOM = 0.08;

function heapBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

/** This thread holds nothing but requests, so what they take of the budget is measured and not estimated. */
export class HeapMeter {
  /** Code and caches. */
  #baseline = heapBytes();
  /** What was in use after the last collection. */
  #live = 0;

  constructor(private readonly budget: Budget) {}

  /** Throws where `more` bytes do not fit. */
  check(more: number): void {
    this.publish();
    if (!this.budget.refusal(Infinity, more)) return;
    this.#collect();
    const refusal = this.budget.refusal(0, more + HEADROOM * this.#live);
    if (refusal) throw refusal;
  }

  /** After a task, so that its garbage does not keep the main thread's callers out. With no task, nothing is a request's. */
  tidy(isIdle: boolean): void {
    if (this.publish() > (isIdle ? SLACK_BYTES : 1.5 * this.#live + 2 * SLACK_BYTES)) {
      this.#collect();
      if (isIdle) [this.#baseline, this.#live] = [heapBytes(), 0];
    }
    if (isIdle) this.budget.parts[Holder.threadHeap] = 0;
  }

  #collect(): void {
    // Buffers are freed in the background, and the second collection waits for that.
    collectGarbage();
    collectGarbage();
    this.#live = this.publish();
  }

  publish(): number {
    const used = heapBytes();
    this.#baseline = Math.min(this.#baseline, used);
    const bytes = used - this.#baseline;
    this.budget.parts[Holder.threadHeap] = bytes;
    return bytes;
  }
}
