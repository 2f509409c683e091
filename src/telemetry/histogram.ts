import { Labelled, type Labels } from './series.js';

interface Value {
  readonly metricName: string;
  readonly labels: Readonly<Record<string, string | number>>;
  readonly value: number;
}

class Series {
  /** One for each bucket, and one for what is beyond the last. */
  readonly counts: Float64Array;
  sum = 0;

  constructor(private readonly buckets: readonly number[]) {
    this.counts = new Float64Array(buckets.length + 1);
  }

  observe(value: number): void {
    let at = 0;
    while (at < this.buckets.length && value > this.buckets[at]!) at++;
    this.counts[at]!++;
    this.sum += value;
  }
}

export class Histogram<Label extends string = string> extends Labelled<Label, Series> {
  readonly type = 'histogram';

  constructor(
    name: string,
    help: string,
    private readonly buckets: readonly number[],
    labelNames: readonly Label[],
  ) {
    super(name, help, labelNames);
  }

  observe(labels: Labels<Label>, value: number): void {
    this.labels(labels).observe(value);
  }

  async get() {
    const { name, help, type, aggregator } = this;
    const values = this.all.flatMap(([labels, { counts, sum }]): Value[] => {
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

  protected blank(): Series {
    return new Series(this.buckets);
  }
}
