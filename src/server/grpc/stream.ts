import { GONE } from '../../core/cancellation.js';
import { deferred } from '../../core/concurrency.js';
import { GatewayError } from '../../core/errors.js';
import { sequenceIn } from '../../core/inference.js';
import { isExhaustion } from '../../core/memory/budget.js';
import type { StreamMethod } from '../../protocols/grpc.js';
import type { Call } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Offload } from '../large/task.js';
import { type GrpcDialect, type GrpcReply, holding, Inference, type InTurn, refusal } from './calls.js';
import type { Wire } from './wire.js';

/** Enough for one stream to fill a batch. Past it, the stream is not read until a reply has been taken. */
const MAX_IN_FLIGHT = 64;
/** Likewise for its messages' part of the budget. Each is held several times over on its way. */
const STREAM_SHARE = 1 / 16;

export const DRAINING = new GatewayError('unavailable', 'the gateway is shutting down; open the stream again');

/** One stream of inference calls. They run side by side, and are answered in the order sent, as Triton does. */
export class InferenceStream {
  readonly #calls = new Set<Call>();
  /** The last call of each sequence that has one in flight. */
  readonly #sequences = new Map<string, Promise<unknown>>();
  /** The last call that may belong to any sequence. */
  #barrier: Promise<unknown> | undefined;
  /** For each call in flight, oldest first, the moment at which its reply has left. */
  readonly #replies: Promise<void>[] = [];
  #bytesInFlight = 0;
  /** Why no more is read, if not because the caller has finished. */
  #ending: GatewayError | undefined;
  #isBetweenMessages = true;

  constructor(
    private readonly runtime: Runtime,
    private readonly dialect: GrpcDialect,
    private readonly method: StreamMethod,
    private readonly wire: Wire,
    private readonly offload: Offload,
  ) {
    wire.closing.onCancel((reason) => this.#abandon(reason));
  }

  async serve(): Promise<void> {
    const { runtime, wire } = this;
    while (!this.#ending && (await wire.hasMore())) {
      this.#isBetweenMessages = false;
      await this.#accept();
      this.#isBetweenMessages = true;
      const maxBytes = Math.min(
        runtime.deployment.settings.server.maxBodySize,
        runtime.env.budget.limit * STREAM_SHARE,
      );
      while (!this.#ending && (this.#replies.length >= MAX_IN_FLIGHT || this.#bytesInFlight >= maxBytes)) {
        await wire.pauseFor(this.#replies[0]!, runtime.env.budget).catch((error: GatewayError) => {
          this.#ending = error;
        });
      }
    }
    wire.stopReading();
    await this.#replies.at(-1);
    wire.end(this.#ending);
  }

  /** Reads no more. Once its calls have been answered, the status tells the caller to send the rest elsewhere. */
  drain(): void {
    if (!this.wire.isReading) return;
    this.#ending ??= DRAINING;
    if (this.#isBetweenMessages) this.wire.stopReading();
  }

  /** Resolves once the message has been read, or refused unread. */
  #accept(): Promise<void> {
    const { wire } = this;
    const inference = new Inference(this.dialect, this.method, wire.headers, this.offload, this.#inTurn);
    const arrival = deferred<void>();
    let size: number | undefined;
    let release = (): void => undefined;
    const reply = this.runtime.handle({
      header: wire.header,
      answer: async (call) => {
        this.#calls.add(call);
        try {
          const message = await wire.read(call.intake);
          size = message.length;
          this.#bytesInFlight += size;
          const answering = inference.answer(call, message, wire.timeLeftMs);
          arrival.resolve();
          return holding(await answering, call);
        } finally {
          this.#calls.delete(call);
        }
      },
      refuse: (error) => {
        const isOfOneMessage = size !== undefined || isExhaustion(error);
        if (!isOfOneMessage) this.#ending = error;
        arrival.resolve();
        return isOfOneMessage ? inference.refuse(error) : refusal(error);
      },
      onDelivered(listener) {
        release = listener;
      },
    });
    const before = this.#replies.at(-1);
    this.#replies.push(
      (async () => {
        await before;
        await this.#send(await reply);
        release();
        this.#bytesInFlight -= size ?? 0;
        void this.#replies.shift();
      })(),
    );
    return arrival.promise;
  }

  /** The calls of one sequence run one after another. */
  readonly #inTurn: InTurn = async (message, unbound, run) => {
    if (!unbound) {
      if (!message.includes('sequence_id')) return run();
      const turn = Promise.allSettled([this.#barrier, ...this.#sequences.values()]).then(run);
      this.#barrier = turn.then(
        () => undefined,
        () => undefined,
      );
      return turn;
    }
    const barrier = this.#barrier;
    const sequence = await sequenceIn(unbound);
    if (sequence === undefined) return run();
    const turn = Promise.allSettled([barrier, this.#sequences.get(sequence)]).then(run);
    this.#sequences.set(sequence, turn);
    try {
      return await turn;
    } finally {
      if (this.#sequences.get(sequence) === turn) this.#sequences.delete(sequence);
    }
  };

  async #send({ outcome }: GrpcReply): Promise<void> {
    if (!(outcome instanceof GatewayError)) return this.wire.send(outcome);
    this.wire.end(outcome);
    this.#abandon(GONE);
  }

  #abandon(reason: GatewayError): void {
    this.#ending ??= reason;
    for (const { cancellation } of this.#calls) cancellation.cancel(reason);
  }
}
