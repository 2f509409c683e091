import { Labelled, type Labels } from './series.js';

class Count {
  /** A series is shown from its first use. */
  value: number | undefined;

  inc(by = 1): void {
    this.value = (this.value ?? 0) + by;
  }
}

export class Counter<Label extends string = string> extends Labelled<Label, Count> {
  readonly type = 'counter';

  inc(labels: Labels<Label>, by = 1): void {
    this.labels(labels).inc(by);
  }

  async get() {
    const { name, help, type, aggregator } = this;
    const values = this.all.flatMap(([labels, { value }]) => (value === undefined ? [] : [{ labels, value }]));
    return { name, help, type, aggregator, values };
  }

  protected blank(): Count {
    return new Count();
  }
}
