import type { Registry } from 'prom-client';

/** Bins to a factor of ten, so that a time is known within some 1%. */
const STEPS = 100;
const NAME = 'console_timings';

/** Gives the text of the metrics. Only the console asks for the timings. */
export type Scrape = (withTimings: boolean) => Promise<string>;

/**
 * Calls by their time, for the console, which the histograms' few buckets would mislead. It is a metric so that workers
 * are added up, and has too many series to be scraped.
 */
export class Timings {
  readonly name = NAME;
  readonly help = 'For the console.';
  readonly type = 'counter';
  readonly aggregator = 'sum';
  readonly labelNames = ['model', 'part', 'ms', 'failed'];
  /** By model, by part, and by twice the bin, plus 1 for a failure. */
  readonly #counts = new Map<string, Map<string, Map<number, number>>>();

  /** `part` is empty for the model's own calls, or else a side or a step of it. */
  add(model: string, part: string, status: number, ms: number): void {
    const parts = this.#counts.get(model) ?? this.#counts.set(model, new Map()).get(model)!;
    const bins = parts.get(part) ?? parts.set(part, new Map()).get(part)!;
    const key = 2 * Math.round(STEPS * Math.log10(Math.max(1, 100 * ms))) + Number(status >= 400);
    bins.set(key, (bins.get(key) ?? 0) + 1);
  }

  /** The same, in the form in which the thread for large requests reports to any metric. */
  observe({ model, part, status }: Readonly<Record<string, string>>, ms: number): void {
    this.add(model!, part!, Number(status), ms);
  }

  async get() {
    const { name, help, type, aggregator } = this;
    const values = [...this.#counts].flatMap(([model, parts]) =>
      [...parts].flatMap(([part, bins]) =>
        Array.from(bins, ([key, value]) => {
          const ms = (10 ** ((key >> 1) / STEPS) / 100).toPrecision(4);
          return { labels: { model, part, ms, failed: key & 1 }, value };
        }),
      ),
    );
    return { name, help, type, aggregator, values };
  }
}

export async function exposition(registry: Registry, withTimings: boolean): Promise<string> {
  const shown = registry.getMetricsAsArray().filter(({ name }) => withTimings || name !== NAME);
  return `${(await Promise.all(shown.map(({ name }) => registry.getSingleMetricAsString(name)))).join('\n\n')}\n`;
}
