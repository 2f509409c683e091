import type { CostModel } from './cost-model.js';
import type { Sample } from './flights.js';

/** Rests are counted in rounds, of one call per slot, so that trials take the same share of any backend's time. */
const REST_ROUNDS = [2, 1024] as const;

interface Trial {
  readonly slots: number;
  /** What was believed before it. */
  readonly workers: number;
  callsLeft: number;
  lastStart: number;
}

/**
 * Steady traffic shows one size at one concurrency, which fits many theories. So now and then a round runs with more
 * slots, or with fewer and so with larger calls. Trials that teach nothing grow further apart.
 */
export class Trials {
  #triesMore = false;
  #rest: number = REST_ROUNDS[0];
  #roundsLeft = 0;
  /** How long calls took when the last one began. */
  #triedAtMs = Infinity;
  /** Until its calls have ended. */
  #trial: Trial | undefined;

  constructor(private readonly model: CostModel) {}

  /** While calls are being sent on trial. */
  get slots(): number | undefined {
    return this.#trial?.callsLeft ? this.#trial.slots : undefined;
  }

  /** Whether calls are to be merged although that is thought not to pay. */
  get merges(): boolean {
    return this.slots !== undefined && this.slots === this.#trial!.workers;
  }

  /** The backend has changed. */
  hurry(): void {
    this.#rest = REST_ROUNDS[0];
    this.#roundsLeft = Math.min(this.#roundsLeft, this.#rest);
  }

  started(now: number): void {
    if (!this.#trial?.callsLeft) return;
    this.#trial.callsLeft--;
    this.#trial.lastStart = now;
  }

  /** `wantsMore` says that callers are waiting for slots which the config would allow. */
  finished({ size, company, finishedAt }: Sample, wantsMore: boolean): void {
    if (this.#trial) {
      this.#conclude(this.#trial, finishedAt);
      return;
    }
    if (this.model.recentMs > 3 * this.#triedAtMs) this.hurry();
    this.#roundsLeft -= 1 / company;
    if (this.#roundsLeft > 0) return;

    const { theory, triedSize } = this.model;
    const { workers } = theory;
    const inUse = Math.min(workers, company);
    const mergingPays = theory.unitMs * size < (company >= workers ? 4 : 1) * theory.fixedMs;
    // Callers who come together show the cost of merging with less of a wait, so they get a few rounds to do that.
    const mayHaveFewer = inUse >= 1.5 && mergingPays && (triedSize > 1 || this.#roundsLeft < -2 * REST_ROUNDS[0]);
    if (wantsMore && company <= 1.5 * workers && (this.#triesMore || !mayHaveFewer)) this.#begin(2 * workers);
    // Large calls that overlap look like one saturated worker, whatever the backend. Small ones show the difference.
    else if (theory.unitMs * size >= 4 * theory.fixedMs && size > 1) this.#begin(Math.round(4 * company));
    else if (mayHaveFewer) this.#begin(Math.round(Math.min(inUse / 2, Math.sqrt(inUse))));
    // Behind a queue a call's own cost hardly shows, so it may have been misjudged. Merging then loses nothing.
    else if (company > 2 * workers) this.#begin(workers);
  }

  #begin(slots: number): void {
    this.#triedAtMs = this.model.recentMs;
    this.#trial = { slots, workers: this.model.theory.workers, callsLeft: Math.max(4, slots), lastStart: Infinity };
  }

  #conclude({ slots, workers, callsLeft, lastStart }: Trial, now: number): void {
    // A call that hangs is not waited for.
    const isOut = (startedAt: number) => startedAt <= lastStart && now - lastStart < 4 * this.model.recentMs;
    if (callsLeft > 0 || this.model.flights.all.some(({ startedAt }) => isOut(startedAt))) return;
    this.model.review(now);
    const found = this.model.theory.workers;
    this.#triesMore = found === workers ? slots < workers : found > workers;
    this.#trial = undefined;
    this.#pause(found !== workers);
  }

  #pause(hasTaught: boolean): void {
    this.#rest = hasTaught ? REST_ROUNDS[0] : Math.min(4 * this.#rest, REST_ROUNDS[1]);
    this.#roundsLeft = this.#rest;
  }
}
