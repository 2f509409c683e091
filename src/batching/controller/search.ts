import type { CostModel } from './cost-model.js';

/** Calls of half the usual size, with twice or half the usual number in flight. */
export type Probe = 'wider' | 'narrower';

const MIN_PROBE_CALLS = 4;
/** Rests are counted in rounds, of one call per worker, so that probes take the same share of any backend's time. */
const MIN_REST = 16;
const MAX_REST = 512;
/** Estimates within this factor of each other agree. */
const AGREEMENT = 1.25;

/**
 * Steady traffic shows one size at one concurrency, which fits any parallelism. So now and then this asks for a
 * survey: a wider and a narrower probe, whose calls differ from each other in concurrency and from the usual in size.
 */
export class ParallelismSearch {
  probe: Probe | undefined;
  private since = -Infinity;
  private callsLeft = 2;
  private rest = MIN_REST;
  private beforeSurvey = 1;

  constructor(private readonly model: CostModel) {}

  /** `crowded`: the call had company, without which no probe can show anything. */
  finished(startedAt: number, now: number, crowded: boolean): void {
    if (this.model.changed) {
      this.model.forget();
      this.rest = MIN_REST / 4;
      this.begin(undefined, now, this.rest);
    } else if (crowded && startedAt >= this.since && --this.callsLeft <= 0) this.advance(now);
  }

  private advance(now: number): void {
    const before = this.model.cost.parallelism;
    if (!this.probe) {
      this.model.fade();
      this.beforeSurvey = before;
      this.begin('wider', now, 3);
      return;
    }
    this.model.refitParallelism();
    const after = this.model.cost.parallelism;
    if (this.probe === 'narrower') {
      const agreed = Math.max(after / this.beforeSurvey, this.beforeSurvey / after) <= AGREEMENT;
      this.rest = agreed ? Math.min(4 * this.rest, MAX_REST) : MIN_REST;
      this.begin(undefined, now, this.rest);
    } else if (after > AGREEMENT * before) this.begin('wider', now, 3);
    else this.begin('narrower', now, 0.5);
  }

  private begin(probe: Probe | undefined, now: number, rounds: number): void {
    this.probe = probe;
    this.since = now;
    this.callsLeft = Math.max(MIN_PROBE_CALLS, rounds * this.model.cost.parallelism);
  }
}
