import { getHeapStatistics } from 'node:v8';
import { collectGarbage } from '../../core/garbage.js';
import type { Budget } from '../../core/memory/budget.js';
import { Holder } from '../../core/memory/budget.js';

/** Garbage up to this part of the budget is not worth a collection, nor ever more than these bytes. */
const SLACK = 1 / 16;
const MOST_SLACK_BYTES = 64 * 2 ** 20;
/** The room that a collection has to leave, as a part of what is in use. With less, the next would follow at once. */
const HEADROOM = 0.08;

/** A refusal leads to a collection only if that keeps this thread's time in them under a fifth. */
const REST_PER_COLLECTION = 4;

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
  #restUntil = 0;

  constructor(private readonly budget: Budget) {
    budget.reclaim = () => {
      const isDue = performance.now() >= this.#restUntil;
      if (isDue) this.collect();
      return isDue;
    };
  }

  /** Throws where `more` bytes do not fit. */
  check(more: number): void {
    this.publish();
    if (!this.budget.refusal(Infinity, more)) return;
    this.collect();
    const refusal = this.budget.refusal(0, more + HEADROOM * this.#live);
    if (refusal) throw refusal;
  }

  /** Before a call leaves. The main thread, which takes it and its reply, cannot free the garbage that is in their way. */
  makeRoom(parcelBytes: number): void {
    const { budget } = this;
    this.publish();
    if (budget.refusal(Infinity, parcelBytes + Math.max(2 * parcelBytes, budget.limit / 8))) budget.reclaim?.();
  }

  /** A task has had its answer, so there is garbage for certain. */
  served(): void {
    this.#restUntil = 0;
  }

  /** After a task, so that its garbage does not keep the main thread's callers out. With no task, nothing is a request's. */
  tidy(isIdle: boolean): void {
    const slack = Math.min(SLACK * this.budget.limit, MOST_SLACK_BYTES);
    if (this.publish() > (isIdle ? slack : 1.5 * this.#live + 2 * slack)) {
      this.collect();
      if (isIdle) [this.#baseline, this.#live] = [heapBytes(), 0];
    }
    if (isIdle) this.budget.parts[Holder.threadHeap] = 0;
  }

  collect(): void {
    const startedAt = performance.now();
    // Buffers are freed in the background, and the second collection waits for that.
    collectGarbage();
    collectGarbage();
    this.#live = this.publish();
    this.#restUntil = startedAt + (1 + REST_PER_COLLECTION) * (performance.now() - startedAt);
  }

  publish(): number {
    const used = heapBytes();
    this.#baseline = Math.min(this.#baseline, used);
    const bytes = used - this.#baseline;
    this.budget.parts[Holder.threadHeap] = bytes;
    return bytes;
  }
}
