export type Labels<Label extends string> = Readonly<Record<Label, string>>;

interface Value {
  readonly metricName: string;
  readonly labels: Readonly<Record<string, string | number>>;
  readonly value: number;
}

class Series {
  /** One for each bucket, and one for what is beyond the last. */
  readonly counts: Float64Array;
  sum = 0;

  constructor(
    readonly labels: Readonly<Record<string, string>>,
    private readonly buckets: readonly number[],
  ) {
    this.counts = new Float64Array(buckets.length + 1);
  }

  observe(value: number): void {
    let at = 0;
    while (at < this.buckets.length && value > this.buckets[at]!) at++;
    this.counts[at]!++;
    this.sum += value;
  }
}

/**
 * A histogram for prom-client's registry. Its own checks and hashes the labels at every observation, which came to
 * a twentieth of a small request's cost.
 */
export class Histogram<Label extends string = string> {
  readonly type = 'histogram';
  readonly aggregator = 'sum';
  readonly #series = new Map<string, Series>();

  constructor(
    readonly name: string,
    readonly help: string,
    private readonly buckets: readonly number[],
    private readonly labelNames: readonly Label[],
  ) {}

  /** The labels are names of models and protocols, which hold no colon. */
  labels(labels: Labels<Label>): Pick<Series, 'observe' | 'counts'> {
    const key = this.labelNames.reduce((text, name) => `${text}:${labels[name]}`, '');
    if (!this.#series.has(key)) this.#series.set(key, new Series({ ...labels }, this.buckets));
    return this.#series.get(key)!;
  }

  observe(labels: Labels<Label>, value: number): void {
    this.labels(labels).observe(value);
  }

  async get() {
    const { name, help, type, aggregator } = this;
    const values = [...this.#series.values()].flatMap(({ labels, counts, sum }): Value[] => {
      let count = 0;
      const buckets = Array.from(counts, (own, at) => {
        count += own;
        return { metricName: `${name}_bucket`, labels: { le: this.buckets[at] ?? '+Inf', ...labels }, value: count };
      });
      if (count === 0) return [];
      return [
        ...buckets,
        { metricName: `${name}_sum`, labels, value: sum },
        { metricName: `${name}_count`, labels, value: count },
      ];
    });
    return { name, help, type, aggregator, values };
  }
}
