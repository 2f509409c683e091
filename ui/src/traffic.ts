import type { Stats, Totals } from '../wire.js';

export const WINDOW_MS = 60_000;

/** What happened between two readings. A figure is NaN where there was nothing to measure. */
export interface Point {
  readonly at: number;
  readonly requests: number;
  readonly failures: number;
  readonly rate: number;
  readonly failureRate: number;
  readonly medianMs: number;
  readonly tailMs: number;
  readonly batchRows: number;
}

interface Reading {
  readonly at: number;
  readonly totals: Totals;
}

/** The last minute of every model's traffic, from the differences between readings of its counters. */
export class Traffic {
  readonly #readings = new Map<string, Reading[]>();
  #lastAt: number | undefined;

  add({ totals: all }: Stats, at: number): void {
    for (const totals of all) {
      const key = `${totals.model}\n${totals.part}`;
      // A side or a step has no counters before its first call.
      const blank = this.#lastAt === undefined ? [] : [{ at: this.#lastAt, totals: { ...totals, ...NOTHING } }];
      const recent = (this.#readings.get(key) ?? blank).filter((reading) => at - reading.at <= WINDOW_MS);
      // Counters start again when the gateway does.
      const isRestarted = recent.length > 0 && countOf(totals.latency) < countOf(recent.at(-1)!.totals.latency);
      this.#readings.set(key, [...(isRestarted ? [] : recent), { at, totals }]);
    }
    this.#lastAt = at;
  }

  /** For when the gateway has gone: what was read before says nothing of now. */
  clear(): void {
    this.#readings.clear();
    this.#lastAt = undefined;
  }

  of(model: string): readonly Point[] {
    const readings = this.#readings.get(`${model}\n`) ?? [];
    return readings.slice(1).map((reading, at) => pointOf(readings[at]!, reading));
  }

  /** All of the last minute as one point, for a model or a part of it. */
  overall(model: string, part = ''): Point | undefined {
    const readings = this.#readings.get(`${model}\n${part}`);
    return readings && pointOf(readings[0]!, readings.at(-1)!);
  }

  /** The models that have answered for this one. */
  sidesOf(model: string): string[] {
    const prefix = `${model}\nby `;
    return [...this.#readings.keys()].flatMap((key) => (key.startsWith(prefix) ? key.slice(prefix.length) : []));
  }

  rateOf(model: string): number | undefined {
    const [before, now] = this.#readings.get(`${model}\n`)?.slice(-2) ?? [];
    return now && pointOf(before!, now).rate;
  }
}

const NOTHING = { failures: 0, latency: [], batches: 0, batchRows: 0 };

function countOf(latency: Totals['latency']): number {
  return latency.reduce((sum, [, count]) => sum + count, 0);
}

function pointOf({ totals: before, at: from }: Reading, { totals: now, at }: Reading): Point {
  const earlier = new Map(before.latency);
  const times = now.latency.map(([ms, count]) => [ms, count - (earlier.get(ms) ?? 0)] as const);
  const [requests, failures, seconds] = [countOf(times), now.failures - before.failures, (at - from) / 1000];
  return {
    at,
    requests,
    failures,
    rate: requests / seconds,
    failureRate: failures / seconds,
    medianMs: timeAt(times, 0.5 * requests),
    tailMs: timeAt(times, 0.95 * requests),
    batchRows: (now.batchRows - before.batchRows) / (now.batches - before.batches),
  };
}

function timeAt(times: Totals['latency'], rank: number): number {
  let below = 0;
  for (const [ms, count] of times) {
    below += count;
    if (rank > 0 && below >= rank) return ms;
  }
  return Number.NaN;
}
