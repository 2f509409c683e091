/** Arrivals with no longer gap than this between them are one burst. */
const GAP_MS = 2;

/** Learns whether a caller who finds the model idle is usually the first of many. */
export class Bursts {
  #latest = { from: -Infinity, to: -Infinity, callers: 0 };
  #before = this.#latest;
  /** The smaller of the two bursts before the present one, so that one alone proves nothing. */
  #usual = this.#latest;

  arrived(now: number, isIdle: boolean): void {
    const latest = this.#latest;
    if (now - latest.to <= GAP_MS) {
      latest.to = now;
      latest.callers++;
    } else if (isIdle) {
      this.#usual = latest.callers < this.#before.callers ? latest : this.#before;
      this.#before = latest;
      this.#latest = { from: now, to: now, callers: 1 };
    }
  }

  /** When the present burst will be over, if that is within `withinMs` of its start. */
  endsAt(withinMs: number): number {
    const spanMs = this.#usual.to - this.#usual.from;
    return spanMs < withinMs && this.#latest.callers < this.#usual.callers ? this.#latest.from + spanMs : -Infinity;
  }

  /** The callers still to come. */
  get expected(): number {
    return Math.max(0, this.#usual.callers - this.#latest.callers);
  }
}
