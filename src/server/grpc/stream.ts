import type { ServerDuplexStream } from '@grpc/grpc-js';
import { headerIn } from '../../codecs/grpc-metadata.js';
import { GatewayError, toGatewayError } from '../../core/errors.js';
import { sequenceIn } from '../../core/inference.js';
import type { GrpcFrontend, StreamMethod } from '../../protocols/grpc.js';
import type { Call } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';
import { aim, reasonOf, timeLeftMs } from './calls.js';
import { statusOf } from './status.js';

/** Enough for one stream to fill a batch. Past it, the stream is not read until a reply has been taken. */
const MAX_IN_FLIGHT = 64;

export const DRAINING = new GatewayError('unavailable', 'the gateway is shutting down; open the stream again');

/** A reply to send, or the failure that ends the stream. */
type Outcome = Buffer | GatewayError;

/** One stream of inference calls. They run side by side, and are answered in the order sent, as Triton does. */
export class InferenceStream {
  readonly #header: (name: string) => string | undefined;
  readonly #calls = new Set<Call>();
  /** The last call of each sequence that has one in flight. */
  readonly #sequences = new Map<string, Promise<unknown>>();
  #replies: Promise<void> = Promise.resolve();
  #inFlight = 0;
  #bytesInFlight = 0;
  #state: 'reading' | 'half-closed' | 'draining' | 'ended' = 'reading';

  constructor(
    private readonly runtime: Runtime,
    private readonly frontend: GrpcFrontend,
    private readonly method: StreamMethod,
    private readonly wire: ServerDuplexStream<Buffer, Buffer>,
  ) {
    this.#header = headerIn(wire.metadata);
    wire.on('data', (message: Buffer) => this.#accept(message));
    wire.on('end', () => {
      if (this.#state !== 'ended') this.#state = 'half-closed';
      this.#advance();
    });
    wire.on('cancelled', () => this.#abandon());
  }

  /** Reads no more. Once its calls have been answered, the status tells the caller to send the rest elsewhere. */
  drain(): void {
    if (this.#state === 'reading') this.#state = 'draining';
    this.#advance();
  }

  #accept(message: Buffer): void {
    const { length } = message;
    this.#inFlight++;
    this.#bytesInFlight += length;
    const outcome = this.#run(message);
    this.#replies = this.#replies.then(async () => {
      await this.#send(await outcome);
      this.#inFlight--;
      this.#bytesInFlight -= length;
      this.#advance();
    });
    this.#advance();
  }

  async #run(message: Buffer): Promise<Outcome> {
    const { frontend, method } = this;
    const call = this.runtime.begin(this.#header);
    this.#calls.add(call);
    let request: object | undefined;
    let failure: GatewayError | undefined;
    try {
      call.authenticate();
      request = method.rpc.request.decode<object>(message);
      const timeoutMs = timeLeftMs(this.wire);
      const { unbound, run } = aim(call, frontend, method, { request, size: message.length, timeoutMs });
      const sequence = await sequenceIn(unbound);
      return (await (sequence === undefined ? run() : this.#inTurn(sequence, run))).message;
    } catch (error) {
      failure = toGatewayError(error);
      const isLast = failure.code === 'unauthenticated' || method.endsOnFailure(this.#header);
      return isLast ? failure : method.rpc.response.encode(method.failure(failure, request));
    } finally {
      this.#calls.delete(call);
      call.end(failure?.status ?? 200, failure);
    }
  }

  async #inTurn<Result>(sequence: string, run: () => Promise<Result>): Promise<Result> {
    const turn = this.#sequences.get(sequence)?.then(run, run) ?? run();
    this.#sequences.set(sequence, turn);
    try {
      return await turn;
    } finally {
      if (this.#sequences.get(sequence) === turn) this.#sequences.delete(sequence);
    }
  }

  async #send(outcome: Outcome): Promise<void> {
    if (this.#state === 'ended') return;
    if (outcome instanceof GatewayError) this.#end(outcome);
    else await new Promise((resolve) => this.wire.write(outcome, resolve));
  }

  #advance(): void {
    const hasRoom =
      this.#inFlight < MAX_IN_FLIGHT && this.#bytesInFlight < this.runtime.deployment.settings.server.maxBodySize;
    if (this.#state === 'reading' && hasRoom) this.wire.resume();
    else this.wire.pause();
    if (this.#inFlight > 0) return;
    if (this.#state === 'half-closed') this.#end();
    if (this.#state === 'draining') this.#end(DRAINING);
  }

  #end(error?: GatewayError): void {
    this.#abandon();
    if (error) this.wire.emit('error', statusOf(error));
    else this.wire.end();
  }

  #abandon(): void {
    this.#state = 'ended';
    this.wire.pause();
    for (const { cancellation } of this.#calls) cancellation.cancel(reasonOf(this.wire));
  }
}
