import { type Cell, type Cost, fitCosts, fitParallelism, latencyMs } from './fit.js';

/** One successful call. */
export type Sample = Readonly<Omit<Cell, 'weight'>>;

/** A cell averages about this many calls, so that the usual kind of call cannot drown out a probe. */
const CELL_MEMORY = 24;
/** A call counts as at most this many times slower than its peers. */
const OUTLIER = 2;
/** An error of this factor, over about `DRIFT_MEMORY` calls, means that the backend has changed. */
const CHANGE = 1.5;
const DRIFT_MEMORY = 12;
/** Keeps one or two freak calls from passing for a change. */
const MAX_SURPRISE = 4;
const REFIT_EVERY = 16;

/** Learns what a backend's calls cost. Cells are on logarithmic scales, so there are few of them. */
export class CostModel {
  cost: Cost = { fixedMs: 0, perRowMs: 0, parallelism: 1 };
  private readonly cells = new Map<number, Cell>();
  private first: { readonly key: number; readonly latencyMs: number } | 'doubted' | undefined;
  private followed = 0;
  /** What changes are measured from: `cost` itself follows them too soon to show them. */
  private reference: Cost | undefined;
  private drift = 0;

  /** Whether calls no longer take as long as they did. */
  get changed(): boolean {
    return Math.abs(this.drift) > Math.log(CHANGE);
  }

  record({ rows, concurrency, latencyMs }: Sample): void {
    const key = 64 * Math.round(1.5 * Math.log2(rows + 0.1)) + Math.round(2 * Math.log2(concurrency));
    // The first call may have paid for connecting and loading, so it stands only until another is much quicker.
    this.first ??= { key, latencyMs };
    if (this.first !== 'doubted' && CHANGE * latencyMs < this.first.latencyMs) {
      this.cells.delete(this.first.key);
      this.first = 'doubted';
    }
    const cell = this.cells.get(key);
    if (!cell) {
      this.cells.set(key, { weight: 1, rows, concurrency, latencyMs });
      return;
    }
    // The cell's only call may itself have been the outlier.
    if (cell.weight <= 1) cell.latencyMs = Math.min(cell.latencyMs, OUTLIER * latencyMs);
    cell.weight = Math.min(cell.weight + 1, CELL_MEMORY);
    cell.rows += (rows - cell.rows) / cell.weight;
    cell.concurrency += (concurrency - cell.concurrency) / cell.weight;
    cell.latencyMs += (Math.min(latencyMs, OUTLIER * cell.latencyMs) - cell.latencyMs) / cell.weight;
  }

  /** Keeps the costs up to date after a recorded call. Not for probes, which are there to contradict the model. */
  follow(sample: Sample): void {
    if (this.reference) {
      const ratio = sample.latencyMs / latencyMs(this.reference, sample.rows, sample.concurrency);
      this.drift += (Math.log(Math.min(Math.max(ratio, 1 / MAX_SURPRISE), MAX_SURPRISE)) - this.drift) / DRIFT_MEMORY;
    }
    if (++this.followed < REFIT_EVERY || this.followed % REFIT_EVERY === 0) {
      this.cost = fitCosts([...this.cells.values()], this.cost);
      if (this.followed >= REFIT_EVERY) this.reference ??= this.cost;
    }
  }

  /** Only for when other concurrencies have just been tried: against stale cells any slowdown looks like queueing. */
  refitParallelism(): void {
    this.cost = fitParallelism([...this.cells.values()], this.cost);
    this.reference = undefined;
    this.drift = 0;
  }

  /** Lets what comes next outweigh what is known. A cell that no call renews is gone the second time. */
  fade(): void {
    for (const [key, cell] of this.cells) {
      cell.weight /= 5;
      if (cell.weight < 1) this.cells.delete(key);
    }
  }

  forget(): void {
    this.cells.clear();
    this.followed = 0;
    this.reference = undefined;
    this.drift = 0;
  }
}
