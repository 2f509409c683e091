import { constants } from 'node:http2';
import { MessageReader, writeMessage } from '../../codecs/grpc/frames.js';
import { CODINGS, CONTENT_TYPE, timeoutHeader } from '../../codecs/grpc/metadata.js';
import { statusIn } from '../../codecs/grpc/status.js';
import { type Cancellation, GONE } from '../../core/cancellation.js';
import type { Clock } from '../../core/clock.js';
import { badReply, type GatewayError, isVerdict } from '../../core/errors.js';
import type { Intake } from '../../core/memory/intake.js';
import { replyIntake } from '../../core/memory/intake.js';
import type { HttpHeaders } from '../../core/message.js';
import { asLookup, LOOKUP_TIMEOUT_MS } from '../calls.js';
import type { Endpoint } from '../endpoint.js';
import { Connection } from './connection.js';
import { failureOf, unreachable } from './failure.js';

export interface OutgoingCall {
  readonly path: string;
  /** In parts, so that large tensors are not copied. */
  readonly message: readonly Buffer[];
  readonly metadata: HttpHeaders;
  readonly timeoutMs: number;
  /** It has to come by `timeoutMs`. */
  readonly cancellation: Cancellation;
  /** For the reply. */
  readonly intake: Intake;
}

export interface GrpcReply {
  readonly message: Buffer;
  /** Its headers and its trailers. */
  readonly metadata: HttpHeaders;
}

/** The server turned the stream away before it had read any of it. */
const REFUSED = unreachable('could not be reached', new Error('the stream was refused'));

/** Unary calls to one address. It rejects with a GatewayError for any status but OK. */
export class GrpcClient {
  readonly #prefix: string;
  readonly #calls = new Set<Promise<unknown>>();
  #connection: Connection | undefined;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly authority: string,
    private readonly clock: Clock,
  ) {
    this.#prefix = endpoint.url.pathname.replace(/\/+$/, '');
  }

  send(outgoing: OutgoingCall): Promise<GrpcReply> {
    const sending = this.#send(outgoing)
      .catch((error: unknown) => (error === REFUSED ? this.#send(outgoing) : Promise.reject(error)))
      .finally(() => this.#calls.delete(sending));
    this.#calls.add(sending);
    return sending;
  }

  /** A call that runs no model, and so has a short time limit. */
  async ask(
    path: string,
    message: Buffer,
    metadata: HttpHeaders,
    maxReplySize: number,
    timeoutMs = LOOKUP_TIMEOUT_MS,
  ): Promise<Buffer> {
    const intake = replyIntake(undefined, maxReplySize);
    const call = (cancellation: Cancellation) =>
      this.send({ path, message: [message], metadata, timeoutMs, cancellation, intake });
    return (await asLookup(call, timeoutMs)).message;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#calls);
    this.#connection?.session.destroy();
  }

  async #send({ path, message, metadata, timeoutMs, cancellation, intake }: OutgoingCall): Promise<GrpcReply> {
    if (cancellation.reason) throw cancellation.reason;
    if (!this.#connection?.takesCalls) this.#connection = new Connection(this.endpoint, this.clock);
    const connection = this.#connection;
    const head = {
      ':method': 'POST',
      ':authority': this.authority,
      ':path': this.#prefix + path,
      'content-type': CONTENT_TYPE,
      te: 'trailers',
      'grpc-accept-encoding': CODINGS,
      'grpc-timeout': timeoutHeader(timeoutMs),
    };
    const stream = connection.session.request(Object.assign(head, metadata));
    const reader = new MessageReader(stream);
    let headers: HttpHeaders | undefined;
    let trailers: HttpHeaders | undefined;
    let failure: Error | undefined;
    const brokenOff = (): GatewayError => {
      if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM) return REFUSED;
      const cause = (failure?.cause as Error | undefined) ?? failure ?? connection.failure;
      return unreachable(headers ? 'broke off its reply' : 'could not be reached', cause);
    };
    const status = () => statusIn(trailers ?? headers ?? {});
    stream.on('response', (received) => {
      headers = received as HttpHeaders;
      if (!headers['content-type']?.startsWith(CONTENT_TYPE) && !status())
        reader.fail(unreachable('could not be reached'));
    });
    stream.on('trailers', (received) => {
      trailers = received as HttpHeaders;
    });
    stream.on('error', (error: Error) => {
      failure = error;
    });
    stream.on('close', () => stream.readableEnded || reader.fail(brokenOff()));
    cancellation.onCancel((reason) => reader.fail(reason));

    connection.began();
    try {
      writeMessage(stream, message);
      stream.end();
      const reply = await reader.read(intake, () => headers?.['grpc-encoding']);
      if (await reader.hasMore()) throw badReply('it has more than one message');
      const outcome = status();
      if (!outcome) throw brokenOff();
      if (outcome.name !== 'OK') throw failureOf(outcome);
      if (!reply) throw badReply('it has no message');
      return { message: reply, metadata: Object.assign(headers!, trailers) };
    } catch (error) {
      if (!isVerdict(error) || error.origin !== 'client') throw error;
      const outcome = status();
      throw !outcome ? brokenOff() : outcome.name === 'OK' ? badReply(error.message) : failureOf(outcome);
    } finally {
      connection.ended(headers !== undefined);
      if (!stream.closed && !(stream.readableEnded && stream.writableFinished)) stream.close(constants.NGHTTP2_CANCEL);
      reader.fail(GONE);
    }
  }
}
