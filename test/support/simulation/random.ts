/** A seeded Lehmer generator with the distributions that the simulation draws from. */
export class Random {
  private state: number;

  constructor(seed: number) {
    this.state = 1 + ((Math.imul(seed + 1, 0x9e3779b1) >>> 0) % 0x7ffffffe);
  }

  /** Between the bounds, never equal to either. */
  uniform(low = 0, high = 1): number {
    this.state = (this.state * 48271) % 0x7fffffff;
    return low + ((high - low) * this.state) / 0x7fffffff;
  }

  exponential(mean: number): number {
    return -mean * Math.log(this.uniform());
  }

  /** A log-normal factor with a mean of one. */
  factor(spread: number): number {
    const normal = Math.sqrt(this.exponential(2)) * Math.cos(this.uniform(0, 2 * Math.PI));
    return Math.exp(spread * normal - spread ** 2 / 2);
  }
}
