import { GatewayError } from '../errors.js';

/** A call that holds no more than this is small, and may use the part of the budget that is kept from the others. */
const SMALL_BYTES = 256 * 2 ** 10;
/** Less than its connection costs, and enough for a health probe, which must never be refused. */
const FREE_BYTES = 128;
const LARGE_SHARE = 7 / 8;
/** Large bodies and replies leave room for decoding. If they could fill the budget, none of them would be served. */
const IN_TRANSIT_SHARE = 1 / 2;

/** The parts of a budget's use. Each has one writer, so two threads can share them with no lock. */
export const Holder = { main: 0, thread: 1, threadHeap: 2 } as const;
type Holder = (typeof Holder)[keyof typeof Holder];

/** Made once: a stack trace for each would make refusing the dearest thing to do under overload. */
const EXHAUSTED = new GatewayError(
  'unavailable',
  'the memory for requests is in use (server.maxMemory); try again shortly',
  {
    interrupted: true,
  },
);

/** Asked for the size of a result before that is allocated. It throws where there is no room. */
export type Room = (bytes: number) => void;

/** Stops a call that proves too much work for the main thread. It never reaches a caller: the call starts over elsewhere. */
export class TooHeavy extends Error {}

/** All the memory that requests may hold in one process. */
export class Budget {
  /** Where garbage is counted: frees it, if that is worth a try, and says whether it did. */
  reclaim: (() => boolean) | undefined;

  constructor(
    public limit: number,
    readonly parts: Float64Array = new Float64Array(new SharedArrayBuffer(3 * Float64Array.BYTES_PER_ELEMENT)),
    readonly own: Holder = Holder.main,
  ) {}

  get used(): number {
    const { parts } = this;
    return parts[Holder.main]! + parts[Holder.thread]! + parts[Holder.threadHeap]!;
  }

  /** The most that one body or reply can have. */
  get mostInTransit(): number {
    return IN_TRANSIT_SHARE * this.limit;
  }

  /** Why `more` bytes cannot be had by one who holds `held`; undefined if they can. */
  refusal(held: number, more: number): GatewayError | undefined {
    const { limit } = this;
    if (held + more <= FREE_BYTES) return undefined;
    if (held + more <= SMALL_BYTES) {
      // The other thread's garbage may take it past its share for a moment, which is not the small calls' concern.
      const isKept = this.parts[Holder.main]! + more <= (IN_TRANSIT_SHARE + 1 - LARGE_SHARE) * limit;
      return isKept || this.used + more <= limit ? undefined : EXHAUSTED;
    }
    const ceiling = (this.own === Holder.main ? IN_TRANSIT_SHARE : LARGE_SHARE) * limit;
    if (this.used + more <= LARGE_SHARE * limit && this.parts[this.own]! + more <= ceiling) return undefined;
    return held + more <= ceiling ? EXHAUSTED : neverFits(limit);
  }
}

/** It may have been rebuilt from another thread's. */
export function isExhaustion(error: GatewayError | undefined): boolean {
  return error?.interrupted === true && error.code === EXHAUSTED.code;
}

export function neverFits(limit: number): GatewayError {
  const message = `this needs more memory than a request can have of ${limit} bytes (server.maxMemory); send less at a time`;
  return new GatewayError('too_large', message, { interrupted: true });
}

/** What one call holds of the budget. */
export class Account {
  /** How much may still be decoded on this thread, for a call that has another to go to. */
  allowance = Infinity;
  #held = 0;
  #closed = false;

  constructor(readonly budget: Budget) {}

  /** Throws a 503, or a 413 where the call could never fit. */
  take(bytes: number): void {
    if (this.#closed) return;
    const { budget } = this;
    let refusal = budget.refusal(this.#held, bytes);
    if (refusal === EXHAUSTED && budget.reclaim?.()) refusal = budget.refusal(this.#held, bytes);
    if (refusal) throw refusal;
    this.#add(bytes);
  }

  /** For a reply that the other thread has made and paid for. What that thread has left of it must not count twice. */
  takeOver(bytes: number): void {
    const { parts, mostInTransit } = this.budget;
    if (this.#closed || parts[Holder.main]! + bytes > mostInTransit) this.take(bytes);
    else this.#add(bytes);
  }

  /** Stops a call that is going to be too much work for this thread. */
  foresee(weight: number): void {
    if (weight > this.allowance) throw new TooHeavy();
  }

  /** Takes the room for something that is about to be decoded. `weight` stands for the time that it will take. */
  expand(bytes: number, weight = bytes): void {
    this.foresee(weight);
    this.allowance -= weight;
    this.take(bytes);
  }

  give(bytes: number): void {
    this.#add(-Math.min(bytes, this.#held));
  }

  /** From now on it holds just this much. */
  keep(bytes: number): void {
    if (bytes > this.#held) this.take(bytes - this.#held);
    else this.give(this.#held - bytes);
  }

  close(): void {
    this.give(this.#held);
    this.#closed = true;
  }

  #add(bytes: number): void {
    this.#held += bytes;
    this.budget.parts[this.budget.own]! += bytes;
  }
}
