import { type Cell, type Cost, fitCosts, fitParallelism, latencyMs } from './fit.js';

/** A cell averages about this many calls, so that the usual kind of call cannot drown out a probe. */
const CELL_MEMORY = 24;
/** A call counts as at most this many times slower than its peers. */
const OUTLIER = 2;
/** A lasting error of this factor means that the backend has changed. */
const CHANGE = 1.5;
const REFIT_EVERY = 16;
/** A coarse clock can report no time at all. */
const MIN_LATENCY_MS = 0.01;

/** Learns what a backend's calls cost. Cells are on logarithmic scales, so there are few of them. */
export class CostModel {
  cost: Cost = { fixedMs: 0, perRowMs: 0, parallelism: 1 };
  private readonly cells = new Map<number, Cell>();
  private callsEver = 0;
  private calls = 0;
  /** What changes are measured from: `cost` itself follows them too soon to show them. */
  private reference: Cost | undefined;
  private drift = 0;

  /** Whether calls no longer take as long as they did. */
  get changed(): boolean {
    return Math.abs(this.drift) > Math.log(CHANGE);
  }

  observe(rows: number, concurrency: number, tookMs: number): void {
    const ms = Math.max(tookMs, MIN_LATENCY_MS);
    if (++this.callsEver === 2) this.doubtFirstCall(ms);
    this.record(rows, concurrency, ms);
    if (this.reference) {
      const ratio = ms / latencyMs(this.reference, rows, concurrency);
      this.drift += (Math.log(Math.min(Math.max(ratio, 1 / OUTLIER), OUTLIER)) - this.drift) / 12;
    }
    if (++this.calls < REFIT_EVERY || this.calls % REFIT_EVERY === 0) {
      this.cost = fitCosts([...this.cells.values()], this.cost);
      if (this.calls >= REFIT_EVERY) this.reference ??= this.cost;
    }
  }

  /** Only for when other concurrencies have just been tried: against stale cells any slowdown looks like queueing. */
  refitParallelism(): void {
    if (this.cells.size === 0) return;
    this.cost = fitParallelism([...this.cells.values()], this.cost);
    this.reference = undefined;
    this.drift = 0;
  }

  /** Lets what comes next outweigh what is known. */
  fade(): void {
    for (const [key, cell] of this.cells) {
      cell.weight /= 2;
      if (cell.weight < 0.5) this.cells.delete(key);
    }
  }

  forget(): void {
    this.cells.clear();
    this.calls = 0;
    this.reference = undefined;
    this.drift = 0;
  }

  /** The first call may have paid for connecting and loading. It is believed only if the second is slower still. */
  private doubtFirstCall(secondMs: number): void {
    for (const [key, first] of this.cells) if (first.latencyMs > secondMs) this.cells.delete(key);
  }

  private record(rows: number, concurrency: number, ms: number): void {
    const key = 64 * Math.round(1.5 * Math.log2(rows + 0.1)) + Math.round(2 * Math.log2(concurrency));
    const cell = this.cells.get(key);
    if (!cell) {
      this.cells.set(key, { weight: 1, rows, concurrency, latencyMs: ms });
      return;
    }
    // The cell's only call may itself have been the outlier.
    if (cell.weight <= 1) cell.latencyMs = Math.min(cell.latencyMs, OUTLIER * ms);
    cell.weight = Math.min(cell.weight + 1, CELL_MEMORY);
    cell.rows += (rows - cell.rows) / cell.weight;
    cell.concurrency += (concurrency - cell.concurrency) / cell.weight;
    cell.latencyMs += (Math.min(ms, OUTLIER * cell.latencyMs) - cell.latencyMs) / cell.weight;
  }
}
