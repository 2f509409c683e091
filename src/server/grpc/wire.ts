import { constants, type ServerHttp2Stream } from 'node:http2';
import { MessageReader, WINDOW_BYTES, writeMessage } from '../../codecs/grpc/frames.js';
import { CODINGS, CONTENT_TYPE, timeoutMsOf, toMetadata } from '../../codecs/grpc/metadata.js';
import type { StatusName } from '../../codecs/grpc/status.js';
import { statusHeaders } from '../../codecs/grpc/status.js';
import { Cancellation, GONE } from '../../core/cancellation.js';
import { badRequest, GatewayError } from '../../core/errors.js';
import { Account, type Budget } from '../../core/memory/budget.js';
import type { Intake } from '../../core/memory/intake.js';
import type { HeaderLookup, HttpHeaders } from '../../core/message.js';

const BY_HTTP_STATUS: Readonly<Record<number, StatusName>> = {
  400: 'INVALID_ARGUMENT',
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  405: 'UNIMPLEMENTED',
  408: 'DEADLINE_EXCEEDED',
  413: 'RESOURCE_EXHAUSTED',
  415: 'INVALID_ARGUMENT',
  429: 'RESOURCE_EXHAUSTED',
  499: 'CANCELLED',
  501: 'UNIMPLEMENTED',
  503: 'UNAVAILABLE',
  504: 'DEADLINE_EXCEEDED',
};
const OK = statusHeaders({ name: 'OK', details: 'OK' });

const EXPIRED = new GatewayError('deadline', "the caller's deadline passed");
const TOO_SLOW = new GatewayError('too_slow', 'the request took too long to arrive');
/** A caller gives up a little before the deadline that it sent has passed here. */
const DEADLINE_SLACK_MS = 25;
/** How long a caller who has its status may go on sending. */
const LINGER_MS = 1_000;

/** A stream pauses when memory is short, and should not be ended for that. So only a crowd of them has to pay. */
const MAX_PAUSED_FREE = 32;
let pausedFree = 0;

/** The server's side of one gRPC call. */
export class Wire {
  readonly header: HeaderLookup = (name) => this.headers[name];
  /** Fires when the stream closes, for whatever reason. */
  readonly closing = new Cancellation();
  readonly #reader: MessageReader;
  readonly #deadline: number;
  #hasEnded = false;

  constructor(
    private readonly stream: ServerHttp2Stream,
    readonly headers: HttpHeaders,
    /** For a message to arrive, or to be taken. */
    private readonly timeoutMs: number,
  ) {
    this.#deadline = performance.now() + timeoutMsOf(headers['grpc-timeout']);
    this.#reader = new MessageReader(stream);
    stream.on('error', () => undefined);
    stream.on('close', () => {
      // gRPC has the one signal for both causes.
      const reason = this.timeLeftMs < DEADLINE_SLACK_MS ? EXPIRED : GONE;
      this.#reader.fail(reason);
      this.closing.cancel(reason);
    });
  }

  get timeLeftMs(): number {
    return this.#deadline - performance.now();
  }

  get isOpen(): boolean {
    return !this.#hasEnded && !this.stream.closed && !this.stream.destroyed;
  }

  /** False once the caller has finished sending, and all of that has been read. */
  get isReading(): boolean {
    return !this.stream.readableEnded;
  }

  /** Waits until another message begins. False where none will. */
  hasMore(): Promise<boolean> {
    return this.#reader.hasMore().catch(() => false);
  }

  async read(intake: Intake): Promise<Buffer> {
    const timer = setTimeout(() => this.#reader.fail(TOO_SLOW), this.timeoutMs);
    try {
      const message = await this.#reader.read(intake, () => this.headers['grpc-encoding']);
      if (!message) throw badRequest('the call has no message');
      return message;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Drops whatever else the caller sends. */
  stopReading(): void {
    this.#reader.fail(GONE);
  }

  /** Reads nothing until `event`. What the caller may send meanwhile has to be paid for. */
  async pauseFor(event: Promise<unknown>, budget: Budget): Promise<void> {
    const memory = new Account(budget);
    const isFree = pausedFree < MAX_PAUSED_FREE;
    if (isFree) pausedFree++;
    else memory.take(WINDOW_BYTES);
    await event.finally(() => (isFree ? pausedFree-- : memory.close()));
  }

  /** Resolves once the message has left, or never will. The first one brings the reply's headers. */
  send(message: readonly Buffer[], headers: HttpHeaders = {}): Promise<void> {
    const { stream } = this;
    if (!this.isOpen) return Promise.resolve();
    if (!stream.headersSent) stream.respond(headOf(headers), { waitForTrailers: true });
    return new Promise((resolve) => {
      const timer = setTimeout(() => stream.close(constants.NGHTTP2_CANCEL), this.timeoutMs);
      const done = (): void => {
        clearTimeout(timer);
        stream.off('close', done);
        resolve();
      };
      stream.on('close', done);
      writeMessage(stream, message, done);
    });
  }

  /** Ends the call, well or with an error. */
  end(error?: GatewayError, headers: HttpHeaders = {}): void {
    const { stream } = this;
    if (!this.isOpen) return;
    this.#hasEnded = true;
    this.stopReading();
    const status = error ? trailersOf(error, headers) : OK;
    const linger = () => stream.state.remoteClose || setTimeout(() => stream.close(), LINGER_MS).unref();
    if (stream.headersSent) {
      stream.once('wantTrailers', () => {
        stream.sendTrailers(status);
        if (!stream.readableEnded) linger();
      });
      stream.end();
    } else {
      stream.respond(Object.assign(headOf({}), status), { endStream: true });
      linger();
    }
  }
}

function headOf(headers: HttpHeaders): Record<string, string | number> {
  const head = { ':status': 200, 'content-type': CONTENT_TYPE, 'grpc-accept-encoding': CODINGS };
  return Object.assign(head, toMetadata(headers, 'drop'));
}

function trailersOf(error: GatewayError, headers: HttpHeaders): Record<string, string> {
  const name = error.code === 'unreachable' ? 'UNAVAILABLE' : (BY_HTTP_STATUS[error.status] ?? 'INTERNAL');
  const metadata = toMetadata({ ...headers, 'retry-after': error.retryAfterSeconds?.toString() }, 'drop');
  return Object.assign(metadata, statusHeaders({ name, details: error.message }));
}
