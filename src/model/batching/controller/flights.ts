/** One successful call. */
export interface Sample {
  readonly size: number;
  readonly latencyMs: number;
  /** The calls that were in flight when it began, and their sizes together. */
  readonly ahead: number;
  readonly sizeAhead: number;
  /** The harmonic mean of the number of calls in flight during it, itself included. */
  readonly company: number;
  readonly finishedAt: number;
}

interface Flight extends Pick<Sample, 'size' | 'ahead' | 'sizeAhead'> {
  readonly startedAt: number;
  readonly shareMsAtStart: number;
}

/** The calls in flight, oldest first, and the company that each has had. */
export class Flights {
  readonly all: Flight[] = [];
  #size = 0;
  /** What a call would have had so far of a single worker that all share. */
  #shareMs = 0;
  #updatedAt = 0;

  start(now: number, size: number): void {
    this.#advance(now);
    this.all.push({
      startedAt: now,
      size,
      ahead: this.all.length,
      sizeAhead: this.#size,
      shareMsAtStart: this.#shareMs,
    });
    this.#size += size;
  }

  finish(startedAt: number, size: number, now: number): Sample {
    this.#advance(now);
    const at = this.all.findIndex((flight) => flight.startedAt === startedAt && flight.size === size);
    this.#size -= size;
    return this.soFar(this.all.splice(at, 1)[0]!, now);
  }

  /** A call as if it ended now. */
  soFar({ startedAt, size, ahead, sizeAhead, shareMsAtStart }: Flight, now: number): Sample {
    this.#advance(now);
    // A coarse clock can report no time at all.
    const latencyMs = Math.max(now - startedAt, 0.01);
    const company = Math.max(1, (now - startedAt) / (this.#shareMs - shareMsAtStart) || 1);
    return { size, latencyMs, ahead, sizeAhead, company, finishedAt: now };
  }

  #advance(now: number): void {
    this.#shareMs += (now - this.#updatedAt) / Math.max(1, this.all.length);
    this.#updatedAt = now;
  }
}
