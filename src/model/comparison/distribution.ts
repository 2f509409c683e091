/** Bins to a factor of ten. */
const STEPS = 50;

/** Values of 0 or more, in bounded memory. Quantiles are right within some 2%. */
export class Distribution {
  count = 0;
  largest = 0;
  #smallest = Infinity;
  /** By the rounded logarithm, which for 0 is -Infinity. */
  readonly #bins = new Map<number, number>();

  add(value: number): void {
    const bin = Math.round(STEPS * Math.log10(value)) + 0;
    this.#bins.set(bin, (this.#bins.get(bin) ?? 0) + 1);
    this.count++;
    this.largest = Math.max(this.largest, value);
    this.#smallest = Math.min(this.#smallest, value);
  }

  quantile(share: number): number {
    let below = 0;
    for (const [bin, count] of this.#sorted()) {
      below += count;
      if (below >= share * this.count) return Math.min(this.largest, Math.max(this.#smallest, 10 ** (bin / STEPS)));
    }
    return 0;
  }

  /** How many are 0, and how many lie from each power of ten up to the next. */
  decades(): [from: number, count: number][] {
    const counts = new Map<number, number>();
    for (const [bin, count] of this.#sorted()) {
      const from = bin === -Infinity ? 0 : Number(`1e${Math.floor(bin / STEPS)}`);
      counts.set(from, (counts.get(from) ?? 0) + count);
    }
    return [...counts];
  }

  #sorted(): [number, number][] {
    return [...this.#bins].sort(([a], [b]) => a - b);
  }
}
