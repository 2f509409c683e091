/** After each call of the full size that succeeds. From half of a size that failed, it is tried again some 35 calls later. */
const GROWTH = 1.02;

/** The most rows that a backend has proved willing to take in one call of some kind. */
export class Ceiling {
  rows = Infinity;
  #proven = 0;

  succeeded(rows: number): void {
    this.#proven = Math.max(this.#proven, rows);
    if (2 * rows >= this.rows) this.rows *= GROWTH;
  }

  /** An overload makes calls of any size late, and smaller ones would make that worse. So only a new size is blamed. */
  timedOut(rows: number): void {
    if (rows > this.#proven) this.refused(rows);
  }

  /** A call failed whose members then all succeeded. At a size that has worked before, once may be chance. */
  refused(rows: number): void {
    if (rows > this.#proven) this.rows = Math.min(this.rows, Math.max(this.#proven, Math.ceil(rows / 2)));
    else this.#proven = Math.floor(rows / 2);
  }
}
