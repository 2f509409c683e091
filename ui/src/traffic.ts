import type { Stats, Totals } from '../wire.js';

export const WINDOW_MS = 60_000;

/** What happened between two readings. A figure is NaN where there was nothing to measure. */
export interface Point {
  readonly at: number;
  readonly rate: number;
  readonly failureRate: number;
  readonly medianMs: number;
  readonly tailMs: number;
  readonly batchRows: number;
}

/** The last minute of every model's traffic, from the differences between readings of its counters. */
export class Traffic {
  readonly #points = new Map<string, Point[]>();
  #last: { readonly at: number; readonly totals: ReadonlyMap<string, Totals> } | undefined;

  add(stats: Stats, at: number): void {
    for (const [model, now] of stats) {
      const before = this.#last?.totals.get(model);
      // Counters start again when the gateway does.
      if (!before || now.requests < before.requests) continue;
      const recent = this.of(model).filter((point) => at - point.at <= WINDOW_MS);
      this.#points.set(model, [...recent, pointOf(before, now, at, (at - this.#last!.at) / 1000)]);
    }
    this.#last = { at, totals: new Map(stats) };
  }

  of(model: string): readonly Point[] {
    return this.#points.get(model) ?? [];
  }
}

function pointOf(before: Totals, now: Totals, at: number, seconds: number): Point {
  const requests = now.requests - before.requests;
  const buckets = now.latency.map(([bound, count], index) => ({
    bound,
    count: count - (before.latency[index]?.[1] ?? 0),
  }));
  return {
    at,
    rate: requests / seconds,
    failureRate: (now.failures - before.failures) / seconds,
    medianMs: 1000 * quantile(buckets, 0.5 * requests),
    tailMs: 1000 * quantile(buckets, 0.95 * requests),
    batchRows: (now.batchRows - before.batchRows) / (now.batches - before.batches),
  };
}

/** The value at a rank, taking the requests in a bucket to be evenly spread over it. */
function quantile(buckets: readonly { bound: number; count: number }[], rank: number): number {
  if (rank === 0) return Number.NaN;
  let below = { bound: 0, count: 0 };
  for (const bucket of buckets) {
    const share = (rank - below.count) / (bucket.count - below.count);
    if (bucket.count >= rank) return below.bound + share * (bucket.bound - below.bound);
    below = bucket;
  }
  return below.bound;
}
