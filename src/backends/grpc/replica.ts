import type { Metadata } from '@grpc/grpc-js';
import { headerIn, toMetadata } from '../../codecs/grpc-metadata.js';
import type { RemoteSettings } from '../../config/backend-schema.js';
import type { VersionState } from '../../core/catalog.js';
import type { Clock } from '../../core/clock.js';
import { GatewayError, readingReply } from '../../core/errors.js';
import type { HttpHeaders } from '../../core/message.js';
import type { Replica } from '../../core/replica.js';
import type { Service } from '../../core/service.js';
import type { Selector, Signature } from '../../core/signature.js';
import type { Ask, GrpcBackend } from '../../protocols/grpc.js';
import { callHeaders, LOOKUP_TIMEOUT_MS, ownFault } from '../calls.js';
import type { Endpoint } from '../endpoint.js';
import { GrpcClient } from './client.js';

/** One gRPC server, spoken to in its protocol. */
export class GrpcReplica implements Replica {
  readonly #client: GrpcClient;
  readonly #metadata: Metadata;

  constructor(
    private readonly backend: GrpcBackend,
    private readonly settings: RemoteSettings,
    endpoint: Endpoint,
    private readonly clock: Clock,
  ) {
    this.#metadata = toMetadata(settings.headers, 'refuse');
    this.#client = new GrpcClient(endpoint, settings.headers.host ?? endpoint.url.host, settings.maxReplySize);
  }

  readonly infer: Service = async (request, context) => {
    const { backend, settings } = this;
    const { rpc } = backend;
    const { message, metadata } = await this.#client
      .send({
        path: rpc.path,
        message: rpc.request.encode(backend.encode(request)),
        metadata: toMetadata({ ...callHeaders(context), ...settings.headers }, 'refuse'),
        timeoutMs: context.deadline - this.clock.now(),
        cancellation: context.cancellation,
      })
      .catch((error: unknown) => {
        throw error instanceof GatewayError ? ownFault(error, context) : error;
      });
    const response = readingReply(() => backend.decode(rpc.response.decode(message), request, settings.maxReplySize));
    const headers = this.#answerHeaders(metadata);
    return headers ? { ...response, headers } : response;
  };

  describe(model: string, selector: Selector): Promise<Signature> {
    return this.backend.describe(model, selector, this.#ask);
  }

  ready(model: string, selector: Selector): Promise<boolean> {
    return this.backend.ready(model, selector, this.#ask);
  }

  async versionStates(model: string, selector: Selector): Promise<readonly VersionState[] | undefined> {
    return this.backend.versionStates?.(model, selector, this.#ask);
  }

  healthy(): Promise<boolean> {
    return this.backend.healthy(this.#ask);
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  readonly #ask: Ask = async ({ path, request, response }, question) => {
    const { message } = await this.#client
      .send({ path, message: request.encode(question), metadata: this.#metadata.clone(), timeoutMs: LOOKUP_TIMEOUT_MS })
      .catch((error: unknown) => {
        const timedOut = error instanceof GatewayError && error.code === 'deadline';
        throw timedOut ? error.with(error.message, { retryable: true }) : error;
      });
    return readingReply(() => response.decode(message));
  };

  #answerHeaders(metadata: Metadata): HttpHeaders | undefined {
    const header = headerIn(metadata);
    const names = Object.keys(metadata.getMap()).filter(
      (name) => name.startsWith('x-seldon-alibi-') || this.settings.replyHeaders.includes(name),
    );
    return names.length > 0 ? Object.fromEntries(names.map((name) => [name, header(name)])) : undefined;
  }
}
