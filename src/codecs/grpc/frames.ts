import type { Http2Session, Http2Stream, Settings } from 'node:http2';
import type { Readable } from 'node:stream';
import { badRequest, GatewayError, quote } from '../../core/errors.js';
import type { Intake } from '../../core/memory/intake.js';
import { Collector } from '../../core/memory/intake.js';
import { NO_BODY, totalLength } from '../../core/message.js';
import { canInflate, inflated } from '../compression.js';

// gRPC's messages on an HTTP/2 stream. Each follows a flag for compression and its length.

const PREFIX_BYTES = 5;
/** Below this, one write of a copy is cheaper than two. */
const COPY_LIMIT = 2 ** 14;
/** What a peer may send on a stream that is not being read. HTTP/2's default would cost a large message many round trips. */
export const WINDOW_BYTES = 2 ** 20;

export const HTTP2_SETTINGS: Settings = { initialWindowSize: WINDOW_BYTES, maxFrameSize: WINDOW_BYTES };
/** Node would refuse new streams once 10 MB wait to be sent. The budget is the bound on that. */
export const MAX_SESSION_MEGABYTES = 2 ** 20;

export function widenWindow(session: Http2Session): void {
  if (!session.destroyed) session.setLocalWindowSize(16 * WINDOW_BYTES);
}

/** `written` is called once the message has left, or never will. */
export function writeMessage(stream: Http2Stream, parts: readonly Buffer[], written?: () => void): void {
  const length = totalLength(parts);
  const prefix = Buffer.allocUnsafe(PREFIX_BYTES).fill(0);
  prefix.writeUInt32BE(length, 1);
  const pieces = length < COPY_LIMIT ? [Buffer.concat([prefix, ...parts])] : [prefix, ...parts];
  stream.cork();
  for (const [at, piece] of pieces.entries()) stream.write(piece, at === pieces.length - 1 ? written : undefined);
  stream.uncork();
}

/** Reads a stream's messages on demand, so that each is paid for as it arrives and no other is taken in meanwhile. */
export class MessageReader {
  /** What has arrived and is not part of a message yet. */
  #unread = NO_BODY;
  /** What is still to come of a message that has been refused. */
  #toSkip = 0;
  #hasEnded = false;
  /** Why it reads no more. */
  reason: GatewayError | undefined;
  /** Goes on with whatever is waiting for more. */
  #onChange: (() => void) | undefined;

  constructor(private readonly stream: Readable) {
    stream.on('data', (chunk: Buffer) => {
      if (this.reason) return;
      this.#unread = this.#unread.length === 0 ? chunk : Buffer.concat([this.#unread, chunk]);
      this.#skip();
      if (this.#unread.length === 0) return;
      if (this.#onChange) this.#onChange();
      else stream.pause();
    });
    stream.on('end', () => {
      this.#hasEnded = true;
      this.#onChange?.();
    });
  }

  /** Fails the present read and all later ones, and drops what still arrives. */
  fail(reason: GatewayError): void {
    this.reason ??= reason;
    this.#unread = NO_BODY;
    this.#onChange?.();
    this.stream.resume();
  }

  /** Waits until another message begins, or the stream ends. */
  hasMore(): Promise<boolean> {
    return this.#until(() => (this.#unread.length > 0 ? true : this.#hasEnded ? false : undefined));
  }

  /** The next message, inflated by `coding` if it is marked so; null where the stream has ended instead. */
  async read(intake: Intake, coding: () => string | undefined): Promise<Buffer | null> {
    let collector: Collector | undefined;
    let length = 0;
    let left = 0;
    let isCompressed = false;
    const message = await this.#until(() => {
      if (!collector && this.#unread.length >= PREFIX_BYTES) {
        const prefix = this.#take(PREFIX_BYTES);
        isCompressed = prefix[0] === 1;
        length = prefix.readUInt32BE(1);
        left = length;
        collector = new Collector(intake, length);
      }
      if (collector && this.#unread.length > 0) {
        const chunk = this.#take(left);
        left -= chunk.length;
        collector.add(chunk);
      }
      if (collector?.length === length) return collector.finish();
      if (!this.#hasEnded) return undefined;
      if (collector || this.#unread.length > 0) throw badRequest('the message is cut short');
      return null;
    }).catch((error: unknown) => {
      collector?.drop();
      this.#toSkip = left;
      this.#skip();
      throw error;
    });
    if (!message || !isCompressed) return message;
    const name = coding() ?? 'identity';
    if (canInflate(name)) return inflated(message, name, intake, this);
    throw new GatewayError('not_implemented', `the grpc-encoding ${quote(name)} is unknown; use gzip or deflate`);
  }

  #skip(): void {
    if (this.#toSkip > 0) this.#toSkip -= this.#take(this.#toSkip).length;
  }

  #take(most: number): Buffer {
    const unread = this.#unread;
    this.#unread = most >= unread.length ? NO_BODY : unread.subarray(most);
    return most >= unread.length ? unread : unread.subarray(0, most);
  }

  /** Runs `step` at each change until it has a result. */
  #until<Result>(step: () => Result | undefined): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#onChange = () => {
        try {
          if (this.reason) throw this.reason;
          const result = step();
          if (result === undefined) return;
          resolve(result);
        } catch (error) {
          reject(error);
        }
        this.#onChange = undefined;
      };
      this.#onChange();
      if (this.#onChange !== undefined && this.stream.isPaused()) this.stream.resume();
    });
  }
}
