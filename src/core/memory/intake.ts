import { badReply, GatewayError } from '../errors.js';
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

/**
 * Gathers a message in one buffer, so that it costs the same in chunks of any size and needs no joining at the end.
 * A declared length is believed only in step with what has arrived.
 */
export class Collector {
  length = 0;
  #bytes = NO_BODY;

  constructor(
    private readonly intake: Intake,
    private readonly declared?: number,
  ) {
    if (declared !== undefined && declared > intake.maxBytes) throw intake.tooLarge();
  }

  add(chunk: Buffer): void {
    const length = this.length + chunk.length;
    if (length > this.intake.maxBytes) throw this.intake.tooLarge();
    if (this.length === 0 && length <= CHUNK_BYTES && length >= (this.declared ?? 0)) {
      this.intake.memory?.take(length);
      this.#bytes = chunk;
    } else {
      if (length > this.#bytes.length) this.#grow(length);
      this.#bytes.set(chunk, this.length);
    }
    this.length = length;
  }

  finish(): Buffer {
    return this.length === this.#bytes.length ? this.#bytes : this.#bytes.subarray(0, this.length);
  }

  #grow(needed: number): void {
    const { declared = 0, intake } = this;
    const size =
      needed <= declared
        ? Math.min(declared, Math.max(4 * needed, Math.min(64 * needed, 16 * CHUNK_BYTES)))
        : Math.min(2 * needed, intake.maxBytes);
    intake.memory?.take(size - this.#bytes.length);
    // Binary formats end in their tensor. A message that ends on a multiple of 8 has that aligned, to be read in place.
    const slack = -size & 7;
    const bytes = Buffer.allocUnsafe(slack + size).subarray(slack);
    this.#bytes.copy(bytes, 0, 0, this.length);
    this.#bytes = bytes;
  }
}
