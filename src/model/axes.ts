import { Recent } from '../core/recent.js';

/** Which axes of an output have been as long as some size of the request, such as its rows, in every call so far. */
export interface Axes {
  /** Empty once a mismatch has disproved them all. */
  readonly candidates: readonly number[];
  /** Calls of different sizes have agreed, or there is nothing left to prove. */
  readonly settled: boolean;
}

/** A length that happens to match proves nothing. Calls of different sizes do, and one mismatch disproves an axis. */
export class AxisProof {
  readonly #seen = new Recent<{ candidates: number[]; settled: boolean; readonly size: number }>(1024);

  observe(key: string, size: number, shape: readonly number[]): Axes {
    const axes =
      this.#seen.get(key) ?? this.#seen.set(key, { candidates: [...shape.keys()], settled: false as boolean, size });
    if (axes.candidates.some((axis) => shape[axis] !== size)) {
      axes.candidates = axes.candidates.filter((axis) => shape[axis] === size);
    }
    axes.settled ||= size !== axes.size || axes.candidates.length === 0;
    return axes;
  }

  /** No call of another size can be made, so the usual axis is believed and any other is not. */
  giveUp(key: string, usual: number): void {
    const axes = this.#seen.get(key);
    if (!axes || axes.settled) return;
    axes.candidates = axes.candidates.filter((axis) => axis === usual);
    axes.settled = true;
  }
}
