import type { ServerDuplexStream } from '@grpc/grpc-js';
import { headerIn } from '../../codecs/grpc-metadata.js';
import { GatewayError } from '../../core/errors.js';
import type { InferResponse, UnboundRequest } from '../../core/inference.js';
import { sequenceIn } from '../../core/inference.js';
import type { HeaderLookup } from '../../core/message.js';
import type { StreamMethod } from '../../protocols/grpc.js';
import type { Call } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { GrpcDialect, GrpcReply } from './calls.js';
import { infer, reasonOf, refusal, timeLeftMs } from './calls.js';
import { statusOf } from './status.js';

/** Enough for one stream to fill a batch. Past it, the stream is not read until a reply has been taken. */
const MAX_IN_FLIGHT = 64;

export const DRAINING = new GatewayError('unavailable', 'the gateway is shutting down; open the stream again');

/** One stream of inference calls. They run side by side, and are answered in the order sent, as Triton does. */
export class InferenceStream {
  readonly #header: HeaderLookup;
  readonly #calls = new Set<Call>();
  /** The last call of each sequence that has one in flight. */
  readonly #sequences = new Map<string, Promise<unknown>>();
  #replies: Promise<void> = Promise.resolve();
  #inFlight = 0;
  #bytesInFlight = 0;
  #state: 'reading' | 'half-closed' | 'draining' | 'ended' = 'reading';

  constructor(
    private readonly runtime: Runtime,
    private readonly dialect: GrpcDialect,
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
    const reply = this.#run(message);
    this.#replies = this.#replies.then(async () => {
      await this.#send(await reply);
      this.#inFlight--;
      this.#bytesInFlight -= length;
      this.#advance();
    });
    this.#advance();
  }

  #run(message: Buffer): Promise<GrpcReply> {
    const { dialect, method, wire } = this;
    let request: object | undefined;
    return this.runtime.handle({
      header: this.#header,
      answer: (call) => {
        request = method.rpc.request.decode(message);
        const received = { request, size: message.length, timeoutMs: timeLeftMs(wire), inTurn: this.#inTurn };
        this.#calls.add(call);
        return infer(call, dialect, method, received).finally(() => this.#calls.delete(call));
      },
      refuse: (error) => {
        if (error.code === 'unauthenticated' || method.endsOnFailure(this.#header)) return refusal(error);
        return { ...refusal(error), outcome: method.rpc.response.encode(method.failure(error, request)) };
      },
    });
  }

  /** The calls of one sequence run one after another. */
  readonly #inTurn = async (unbound: UnboundRequest, run: () => Promise<InferResponse>): Promise<InferResponse> => {
    const sequence = await sequenceIn(unbound);
    if (sequence === undefined) return run();
    const turn = this.#sequences.get(sequence)?.then(run, run) ?? run();
    this.#sequences.set(sequence, turn);
    try {
      return await turn;
    } finally {
      if (this.#sequences.get(sequence) === turn) this.#sequences.delete(sequence);
    }
  };

  async #send({ outcome }: GrpcReply): Promise<void> {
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
