import type { Statistics, Tally } from '../core/catalog.js';
import type { Trace } from '../core/service.js';
import type { Counter } from './counter.js';
import type { Histogram } from './histogram.js';

function blank() {
  const tally = (): Tally => ({ count: 0, ms: 0 });
  return { lastAt: 0, success: tally(), fail: tally(), queue: tally(), backend: tally(), hit: tally(), miss: tally() };
}

function add(tally: Tally, ms = 0): void {
  tally.count++;
  tally.ms += ms;
}

/** Each model's totals, for V2's statistics. Unlike the metrics, they count a shared call's time for every caller in it. */
export class Totals {
  readonly #models = new Map<string, ReturnType<typeof blank>>();

  constructor(
    private readonly backendSeconds: Histogram<'model'>,
    private readonly backendRows: Counter<'model'>,
  ) {}

  record(model: string, status: number, ms: number, { queueMs, backendMs, cache }: Trace): void {
    const totals = this.#models.get(model) ?? this.#models.set(model, blank()).get(model)!;
    totals.lastAt = Date.now();
    add(status < 400 ? totals.success : totals.fail, ms);
    if (status >= 400) return;
    add(totals.queue, queueMs);
    if (cache) add(totals[cache], cache === 'hit' ? ms : 0);
    if (cache !== 'hit') add(totals.backend, backendMs);
  }

  async of(model: string): Promise<Statistics> {
    return {
      ...(this.#models.get(model) ?? blank()),
      backendCalls: this.backendSeconds.labels({ model }).counts.reduce((sum, count) => sum + count, 0),
      backendRows: this.backendRows.labels({ model }).value ?? 0,
    };
  }
}
