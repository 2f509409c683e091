import { toMetadata } from '../../codecs/grpc/metadata.js';
import type { RemoteSettings } from '../../config/backend-schema.js';
import type { ControlOrder, VersionState } from '../../core/catalog.js';
import type { Clock } from '../../core/clock.js';
import { GatewayError, readingReply, toGatewayError } from '../../core/errors.js';
import { replyIntake } from '../../core/memory/intake.js';
import type { HttpHeaders } from '../../core/message.js';
import type { Parcel, Readiness, Receipt, Replica } from '../../core/replica.js';
import type { Context } from '../../core/service.js';
import type { Selector, Signature } from '../../core/signature.js';
import type { Ask, GrpcBackend } from '../../protocols/grpc.js';
import { callHeaders, LOOKUP_TIMEOUT_MS, ownFault, readinessOf } from '../calls.js';
import type { Endpoint } from '../endpoint.js';
import type { GrpcReply } from './client.js';
import { GrpcClient } from './client.js';

/** One gRPC server. */
export class GrpcReplica implements Replica<readonly Buffer[], GrpcReply> {
  readonly #client: GrpcClient;
  readonly #metadata: HttpHeaders;

  constructor(
    private readonly backend: GrpcBackend,
    private readonly settings: RemoteSettings,
    endpoint: Endpoint,
    private readonly clock: Clock,
  ) {
    this.#metadata = toMetadata(settings.headers, 'refuse');
    this.#client = new GrpcClient(endpoint, settings.headers.host ?? endpoint.url.host, clock);
  }

  async send({ content }: Parcel<readonly Buffer[]>, context: Context): Promise<Receipt<GrpcReply>> {
    try {
      const reply = await this.#client.send({
        path: this.backend.rpc.path,
        message: content,
        metadata: Object.assign(toMetadata(callHeaders(context), 'refuse'), this.#metadata),
        timeoutMs: context.deadline - this.clock.now(),
        cancellation: context.cancellation,
        intake: replyIntake(context.memory, this.settings.maxReplySize),
      });
      return { content: reply };
    } catch (error) {
      throw error instanceof GatewayError ? ownFault(error, context) : error;
    }
  }

  describe(model: string, selector: Selector): Promise<Signature> {
    return this.backend.describe(model, selector, this.#ask);
  }

  ready(model: string, selector: Selector): Promise<boolean> {
    return this.backend.ready(model, selector, this.#ask);
  }

  async versionStates(model: string, selector: Selector): Promise<readonly VersionState[] | undefined> {
    return this.backend.versionStates?.(model, selector, this.#ask);
  }

  standings(model: string): Promise<Readiness[]> {
    let failure: GatewayError | undefined;
    const ask: Ask = (rpc, question) =>
      this.#ask(rpc, question).catch((error: unknown) => {
        failure = toGatewayError(error);
        throw error;
      });
    return readinessOf(this.backend.ready(model, {}, ask), () => failure);
  }

  async control(model: string, order: ControlOrder, timeoutMs: number): Promise<void> {
    await this.backend.control?.(model, order, this.#askWithin(timeoutMs));
  }

  healthy(): Promise<boolean> {
    return this.backend.healthy(this.#ask);
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  readonly #ask = this.#askWithin(LOOKUP_TIMEOUT_MS);

  #askWithin(timeoutMs: number): Ask {
    return async ({ path, request, response }, question) => {
      const { maxReplySize } = this.settings;
      const message = await this.#client.ask(path, request.encode(question), this.#metadata, maxReplySize, timeoutMs);
      return readingReply(() => response.decode(message));
    };
  }
}
