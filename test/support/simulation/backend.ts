import type { Random } from './random.js';
import type { Timeline } from './timeline.js';

export interface BackendSpec {
  readonly fixedMs: number;
  readonly perRowMs: number;
  readonly workers: number;
  /** Surplus calls slow all the others, as threads under Python's GIL do, instead of queueing. */
  readonly sharing?: boolean;
  /** The relative spread of a call's cost. With any, one call in 300 also takes five times as long. */
  readonly noise?: number;
  /** Added to the first call. */
  readonly coldMs?: number;
}

interface Job {
  leftMs: number;
  readonly done: () => void;
}

/** A model server. Its spec may be replaced mid-run. */
export class SimulatedBackend {
  private jobs: Job[] = [];
  private updatedAt = 0;
  private version = 0;

  constructor(
    public spec: BackendSpec,
    private readonly timeline: Timeline,
    private readonly random: Random,
  ) {}

  call(rows: number, done: () => void): void {
    const { fixedMs, perRowMs, noise, coldMs = 0 } = this.spec;
    const luck = noise ? this.random.factor(noise) * (this.random.uniform() < 1 / 300 ? 5 : 1) : 1;
    this.work();
    this.jobs.push({ leftMs: (fixedMs + perRowMs * rows) * luck + (this.version === 0 ? coldMs : 0), done });
    this.scheduleNextFinish();
  }

  private get running(): number {
    return this.spec.sharing ? this.jobs.length : Math.min(this.jobs.length, this.spec.workers);
  }

  private get speed(): number {
    return Math.min(1, this.spec.workers / this.running);
  }

  private work(): void {
    const progress = (this.timeline.now - this.updatedAt) * this.speed;
    for (let i = this.running - 1; i >= 0; i--) this.jobs[i]!.leftMs -= progress;
    this.updatedAt = this.timeline.now;
  }

  private scheduleNextFinish(): void {
    const version = ++this.version;
    if (this.jobs.length === 0) return;
    let next = this.jobs[0]!;
    for (let i = 1; i < this.running; i++) if (this.jobs[i]!.leftMs < next.leftMs) next = this.jobs[i]!;
    this.timeline.after(Math.max(0, next.leftMs) / this.speed, () => {
      if (version !== this.version) return;
      this.work();
      this.jobs.splice(this.jobs.indexOf(next), 1);
      this.scheduleNextFinish();
      next.done();
    });
  }
}
