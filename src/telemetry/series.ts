export type Labels<Label extends string> = Readonly<Record<Label, string | number>>;

interface Node<Series> {
  series?: Series;
  readonly below: Map<string | number, Node<Series>>;
}

/**
 * A metric for prom-client's registry, with a series for each set of labels. prom-client's own check and hash the labels
 * at every use, which came to a sixteenth of a small request's cost. A label must be always text or always a number.
 */
export abstract class Labelled<Label extends string, Series> {
  readonly aggregator = 'sum';
  protected readonly all: [Labels<Label>, Series][] = [];
  readonly #root: Node<Series> = { below: new Map() };

  constructor(
    readonly name: string,
    readonly help: string,
    readonly labelNames: readonly Label[],
  ) {}

  labels(labels: Labels<Label>): Series {
    let node = this.#root;
    for (const name of this.labelNames) {
      const value = labels[name];
      node = node.below.get(value) ?? node.below.set(value, { below: new Map() }).get(value)!;
    }
    if (!node.series) {
      node.series = this.blank();
      this.all.push([{ ...labels }, node.series]);
    }
    return node.series;
  }

  protected abstract blank(): Series;
}
