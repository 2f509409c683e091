import type { CostModel, Sample } from './cost-model.js';

/** A call of one row, alone; or calls of half the usual size, with twice or half the usual number in flight. */
export type Probe = 'single' | 'wider' | 'narrower';

const MIN_PROBE_CALLS = 4;
/** Rests are counted in rounds, of one call per worker, so that probes take the same share of any backend's time. */
const MIN_REST = 16;
const MAX_REST = 512;
/** Where rows cost more than calls do, halving the size costs little. */
const MAX_CHEAP_REST = 128;
/** Estimates within this factor of each other agree. */
const AGREEMENT = 1.25;

/**
 * Steady traffic shows one size at one concurrency, which fits any parallelism. So now and then this runs a survey:
 * wider probes while they find more workers, then narrower ones while they find fewer. Surveys that agree grow
 * further apart.
 */
export class ParallelismSearch {
  probe: Probe | undefined;
  private since = -Infinity;
  private callsLeft = 2;
  private rest = MIN_REST;
  private beforeSurvey = 1;
  /** With only large or queued calls to go by, the fixed cost is a guess. */
  private needsSingle = true;

  constructor(private readonly model: CostModel) {}

  /** `crowded`: other callers were about during the call, without whom no probe can show anything. */
  finished(sample: Sample, startedAt: number, now: number, crowded: boolean): void {
    const { model } = this;
    model.record(sample);
    if (!this.probe || !crowded) model.follow(sample);
    if (model.changed) {
      model.forget();
      this.needsSingle = true;
      this.rest = MIN_REST / 4;
      this.begin(undefined, now, 1);
    } else if (crowded && startedAt >= this.since && --this.callsLeft <= 0) this.advance(now, sample.rows);
  }

  private advance(now: number, rows: number): void {
    const { model, probe } = this;
    const before = model.cost.parallelism;
    if (!probe) {
      this.beforeSurvey = before;
      if (this.needsSingle) this.begin('single', now, 0);
      else {
        model.fade();
        this.begin('wider', now, 3);
      }
      this.needsSingle = false;
      return;
    }
    model.refitParallelism();
    const after = model.cost.parallelism;
    if (probe === 'single' || after > AGREEMENT * before) this.begin('wider', now, 3);
    else if (probe === 'wider' || (after > 1 && AGREEMENT * after < before)) this.begin('narrower', now, 0.5);
    else {
      const agreed = Math.max(after / this.beforeSurvey, this.beforeSurvey / after) <= AGREEMENT;
      const longest = model.cost.perRowMs * rows > model.cost.fixedMs ? MAX_CHEAP_REST : MAX_REST;
      this.rest = agreed ? Math.min(4 * this.rest, longest) : MIN_REST;
      this.begin(undefined, now, this.rest);
    }
  }

  private begin(probe: Probe | undefined, now: number, rounds: number): void {
    this.probe = probe;
    this.since = now;
    this.callsLeft = probe === 'single' ? 1 : Math.max(MIN_PROBE_CALLS, rounds * this.model.cost.parallelism);
  }
}
