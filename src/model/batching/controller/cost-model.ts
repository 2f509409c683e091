import { Flights, type Sample } from './flights.js';
import { bestTheory, expectedMs, MANY, type Theory } from './theory.js';

/** Calls are kept by kind, so that the usual kind cannot crowd out a rare one, and for this many calls' time. */
const PER_KIND = 4;
const MEMORY_ROUNDS = 100;
/** An error of this factor is no noise, if it lasts. */
const CHANGE = 1.6;
/** Weighing all theories takes about a millisecond, so it is done less and less often while it finds nothing new. */
const REVIEW_MS = [1, 1000] as const;
/** Its cost grows with the kinds of call, and so does the least time until the next. */
const MS_PER_KIND = 2;

/** Nobody would have to wait, so nobody is held. */
const NO_EVIDENCE: Theory = { fixedMs: 1, unitMs: 0, workers: MANY, shares: false };

/** What is known of a backend. It outlives a reload. */
export class CostModel {
  readonly flights = new Flights();
  theory = NO_EVIDENCE;
  /** How long calls have taken lately, waits at the backend included; 0 until one has ended. */
  recentMs = 0;
  /** The largest size of which two calls have been timed. */
  triedSize = 1;
  readonly #kinds = new Map<number, Sample[]>();
  /** It may have paid for connecting and loading, so it stands only until another is much quicker. */
  #first: Sample | undefined;
  /** What changes are measured from: `theory` itself follows them too soon to show them. */
  #settled = this.theory;
  #largerCalls = 0;
  #drift = 0;
  /** How much the error differs between like calls, which a change of the backend hardly adds to. */
  #noise = 0;
  #reviewedAt = -Infinity;
  #reviewMs: number = REVIEW_MS[0];

  /** Says whether the backend has changed. */
  record(sample: Sample): boolean {
    const { size, latencyMs, finishedAt } = sample;
    if (this.recentMs === 0) this.#first = sample;
    else if (this.#first && CHANGE * latencyMs < this.#first.latencyMs) this.#forget((each) => each === this.#first);
    this.recentMs = this.recentMs === 0 ? latencyMs : this.recentMs * (latencyMs / this.recentMs) ** 0.2;
    const error = this.#errorOf(sample);
    const [like] = this.#remember(sample);
    if (like !== sample) this.#noise += (Math.abs(error - this.#errorOf(like!)) - this.#noise) / 32;
    this.#drift += (error - this.#drift) / (6 * this.#patience);
    const isOff = Math.abs(this.#drift) > Math.max(Math.log(CHANGE), this.#noise);
    const isLarger = size > this.triedSize && ++this.#largerCalls >= Math.round(2 * this.#patience);
    if (isLarger) [this.triedSize, this.#largerCalls] = [size, 0];
    const dueMs = isOff ? Math.min(this.#leastReviewMs, REVIEW_MS[1]) : this.#reviewMs;
    if (!isLarger && finishedAt - this.#reviewedAt < dueMs) return false;
    if (this.review(finishedAt) || !isOff) return false;

    // No other theory explains the old calls and the new ones together.
    const wasAlone = this.theory.unitMs * size >= this.theory.fixedMs;
    this.#forget((each) => each.finishedAt < finishedAt - 2 * this.recentMs);
    // Where callers go alone, nothing would show that merging has begun to pay, so it is tried as it was at first.
    if (wasAlone && this.#drift > 0) [this.theory, this.triedSize] = [NO_EVIDENCE, 1];
    this.review(finishedAt);
    this.#settle();
    return true;
  }

  /** Says whether another theory has won. */
  review(now: number): boolean {
    const before = this.theory;
    // A quick call ages by its own measure, or a wrong theory that slows all calls would keep its evidence for ever.
    this.#forget(({ finishedAt, latencyMs }) => now - finishedAt > MEMORY_ROUNDS * Math.min(this.recentMs, latencyMs));
    const samples = [...this.#kinds.values()].flat();
    if (samples.length > 0) this.theory = bestTheory(samples, before);
    const { workers, unitMs, fixedMs } = this.theory;
    const isNews =
      workers !== before.workers || Math.abs(Math.log((unitMs * before.fixedMs) / (before.unitMs * fixedMs))) > 0.01;
    if (isNews || samples.length <= PER_KIND) this.#settle();
    this.#reviewMs = isNews ? Math.max(REVIEW_MS[0], this.#leastReviewMs) : Math.min(2 * this.#reviewMs, REVIEW_MS[1]);
    this.#reviewedAt = now;
    return isNews;
  }

  /** The noisier a backend, the more calls it takes to learn anything of it. */
  get #patience(): number {
    return 1 + 8 * this.#noise ** 2;
  }

  get #leastReviewMs(): number {
    return this.#kinds.size * this.#patience * MS_PER_KIND;
  }

  #settle(): void {
    this.#settled = this.theory;
    this.#drift = 0;
  }

  /** A logarithm, bounded so that one freak call does not pass for a change. */
  #errorOf(sample: Sample): number {
    return Math.max(-1, Math.min(Math.log(sample.latencyMs / expectedMs(this.#settled, sample)), 1));
  }

  /** Gives the calls of its kind, oldest first. */
  #remember(sample: Sample): readonly Sample[] {
    const key = 64 * Math.round(2 * Math.log2(sample.size)) + Math.round(2 * Math.log2(sample.ahead + 1));
    const kind = this.#kinds.get(key) ?? [];
    this.#kinds.set(key, kind);
    if (kind.push(sample) > PER_KIND * this.#patience) kind.shift();
    return kind;
  }

  #forget(isStale: (sample: Sample) => boolean): void {
    for (const [key, kind] of this.#kinds) {
      const fresh = kind.filter((sample) => !isStale(sample));
      if (fresh.length > 0) this.#kinds.set(key, fresh);
      else this.#kinds.delete(key);
    }
    if (this.#first && isStale(this.#first)) this.#first = undefined;
  }
}
