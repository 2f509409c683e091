import { badReply, GatewayError } from '../errors.js';
import { discard } from '../garbage.js';
import { NO_BODY } from '../message.js';
import type { Account, Room } from './budget.js';

/** The terms on which one message is taken in: who pays for it, and how large it may be or become. */
export interface Intake {
  /** Absent for a backend's answer to a lookup, which no caller can multiply. */
  readonly memory: Account | undefined;
  readonly maxBytes: number;
  tooLarge(): GatewayError;
}

export function requestIntake(memory: Account, maxBytes: number, key = 'server.maxBodySize'): Intake {
  const tooLarge = () =>
    new GatewayError('too_large', `the body is, or expands to, more than the limit of ${maxBytes} bytes (${key})`);
  return { memory, maxBytes, tooLarge };
}

/** For a request that runs no model, and so is read on the main thread. */
export function lookupIntake(memory: Account): Intake {
  return requestIntake(memory, 2 ** 16, 'it runs no model');
}

export function replyIntake(memory: Account | undefined, maxBytes: number): Intake {
  return { memory, maxBytes, tooLarge: () => badReply(`it is larger than maxReplySize, ${maxBytes} bytes`) };
}

/** The room for all that a message declares, such as the arrays in an archive. */
export function roomIn({ memory, maxBytes, tooLarge }: Intake, isRequest: boolean): Room {
  let declared = 0;
  return (bytes) => {
    declared += bytes;
    if (declared > maxBytes) throw tooLarge();
    // It may yet be cast, and written as text.
    if (isRequest) memory?.expand(bytes, 4 * bytes);
    else memory?.take(bytes);
  };
}

/** The most that a socket gives at once. */
const CHUNK_BYTES = 2 ** 16;
/** Once this much has arrived, there is room made for all. The system gives pages only as they are written to. */
const EARNEST_BYTES = 2 ** 20;
/** From this size the C library maps a buffer by itself, and so gives all of it back. */
const MAPPED_BYTES = 33 * 2 ** 20;
/**
 * With more than this in use, a buffer of a quarter of that size is mapped too, or the C library would keep its room.
 * V8 counts the whole mapping, so doing that for smaller ones would have it collect all the time.
 */
const CROWDED_BYTES = 48 * 2 ** 20;

/**
 * Gathers a message in one buffer, so that it costs the same in chunks of any size and needs no joining at the end.
 * A declared length is believed only in step with what has arrived.
 */
export class Collector {
  length = 0;
  #bytes = NO_BODY;
  #paid = 0;

  constructor(
    private readonly intake: Intake,
    private readonly declared?: number,
  ) {
    if (declared !== undefined && declared > intake.maxBytes) throw intake.tooLarge();
  }

  /** Pays for the declared length at once, for a message that cannot be slow to come. */
  reserve(): void {
    this.#pay(this.declared ?? 0);
  }

  add(chunk: Buffer): void {
    const length = this.length + chunk.length;
    if (length > this.intake.maxBytes) throw this.intake.tooLarge();
    const isWhole = this.length === 0 && length <= CHUNK_BYTES && length >= (this.declared ?? 0);
    const size = isWhole ? length : length > this.#bytes.length ? this.#sizeFor(length) : this.#bytes.length;
    if (length > this.#paid) this.#pay(Math.min(size, Math.max(2 * length, EARNEST_BYTES)));
    if (isWhole) this.#bytes = chunk;
    else {
      if (size > this.#bytes.length) this.#grow(size);
      this.#bytes.set(chunk, this.length);
    }
    this.length = length;
  }

  finish(): Buffer {
    return this.length === this.#bytes.length ? this.#bytes : this.#bytes.subarray(0, this.length);
  }

  /** For a message that will not be finished. Its room in the budget is about to go to another. */
  drop(): void {
    if (this.#bytes.length >= EARNEST_BYTES) discard(this.#bytes.buffer as ArrayBuffer);
    this.#bytes = NO_BODY;
  }

  #pay(total: number): void {
    this.intake.memory?.take(total - this.#paid);
    this.#paid = total;
  }

  #sizeFor(needed: number): number {
    const { declared = 0, intake } = this;
    const isBelieved = needed > EARNEST_BYTES || 64 * needed >= declared;
    if (needed <= declared) return isBelieved ? declared : Math.min(64 * needed, EARNEST_BYTES);
    return Math.min(needed > 4 * EARNEST_BYTES ? Math.max(4 * needed, MAPPED_BYTES) : 2 * needed, intake.maxBytes);
  }

  #grow(size: number): void {
    // Binary formats end in their tensor. A message that ends on a multiple of 8 has that aligned, to be read in place.
    const slack = -size & 7;
    const isMapped = size > MAPPED_BYTES / 4 && (this.intake.memory?.budget.used ?? 0) > CROWDED_BYTES;
    const bytes = Buffer.allocUnsafe(Math.max(slack + size, isMapped ? MAPPED_BYTES : 0)).subarray(slack, slack + size);
    this.#bytes.copy(bytes, 0, 0, this.length);
    this.drop();
    this.#bytes = bytes;
  }
}
