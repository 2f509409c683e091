import type { RemoteSettings } from '../../config/backend-schema.js';
import { Cancellation } from '../../core/cancellation.js';
import { GatewayError, readingReply } from '../../core/errors.js';
import { type InferRequest, isStateful } from '../../core/inference.js';
import { type HttpHeaders, type HttpMessage, type HttpReply, lengthOf } from '../../core/message.js';
import type { Replica } from '../../core/replica.js';
import type { Context, Service } from '../../core/service.js';
import { NO_SIGNATURE, type Selector, type Signature } from '../../core/signature.js';
import type { Backend, Get } from '../../protocols/http.js';
import { callHeaders, LOOKUP_TIMEOUT_MS, ownFault } from '../calls.js';
import type { Endpoint } from '../endpoint.js';
import { HttpClient } from './client.js';

/** Reply headers that say something about the answer, and so reach the caller of any protocol. */
const ANSWER_HEADERS = /^(x-seldon-alibi-|x-amzn-sagemaker-custom-attributes$)/;
/** Those that belong to a relayed body. */
const BODY_HEADERS = /^(ce-|(content-type|content-encoding|inference-header-content-length|seldon-puid|retry-after)$)/;

/** One HTTP server, spoken to in its protocol. */
export class HttpReplica implements Replica {
  readonly #client: HttpClient;
  readonly #headers: HttpHeaders;

  constructor(
    private readonly backend: Backend,
    private readonly settings: RemoteSettings,
    endpoint: Endpoint,
  ) {
    this.#client = new HttpClient(endpoint, settings.maxConnections, settings.maxReplySize);
    this.#headers = { host: endpoint.url.host, ...backend.headers, ...settings.headers };
  }

  readonly infer: Service = async (request, context) => {
    const { backend } = this;
    const { relay } = request;
    const reply = await this.#post(request, relay ? this.#relayed(relay) : backend.encode(request), context);
    const failure = reply.status >= 300 ? backend.failure(reply) : undefined;
    if (failure) {
      const error = ownFault(failure, context);
      throw relay && error === failure ? error.with(error.message, { reply: this.#forCaller(reply) }) : error;
    }
    const hidden = backend.hiddenFailure?.(reply);
    if (hidden) throw hidden;

    const read = () => readingReply(() => backend.decode(reply, request));
    if (relay) return { outputs: [], relay: this.#forCaller(reply), read };
    const response = read();
    const headers = pick(reply.headers, (name) => this.#isAnswerHeader(name));
    return headers || response.relay
      ? { ...response, headers, relay: response.relay && this.#forCaller(response.relay) }
      : response;
  };

  describe(model: string, selector: Selector): Promise<Signature> {
    return this.backend.describe?.(model, selector, this.#get) ?? Promise.resolve(NO_SIGNATURE);
  }

  ready(model: string, selector: Selector): Promise<boolean> {
    return this.backend.ready?.(model, selector, this.#get) ?? this.healthy();
  }

  healthy(): Promise<boolean> {
    return this.backend.healthy(this.#get);
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  #post(request: InferRequest, message: HttpMessage, context: Context): Promise<HttpReply> {
    const query = request.relay?.query;
    const { body, tail } = message;
    const length = tail && { 'content-length': String(lengthOf(message)) };
    return this.#client.send(
      {
        method: 'POST',
        path: this.backend.path(request) + (query && this.backend.relaysQuery ? `?${query}` : ''),
        headers: Object.assign(callHeaders(context), message.headers, length, this.#headers),
        body: tail ? [body, ...tail] : body,
        model: request.model,
        repeatable: !isStateful(request),
      },
      context.cancellation,
    );
  }

  readonly #get: Get = (path) => {
    const cancellation = new Cancellation();
    const timer = setTimeout(() => {
      cancellation.cancel(new GatewayError('deadline', 'the backend did not answer in time', { retryable: true }));
    }, LOOKUP_TIMEOUT_MS);
    return this.#client
      .send({ method: 'GET', path, headers: this.#headers, repeatable: true }, cancellation)
      .finally(() => clearTimeout(timer));
  };

  #relayed({ headers, body }: HttpMessage): HttpMessage {
    const goesAlong = (name: string) =>
      name === 'content-type' || name === 'accept' || this.backend.relayHeaders?.test(name);
    return { headers: pick(headers, goesAlong) ?? {}, body };
  }

  #forCaller(reply: HttpReply): HttpReply {
    return {
      ...reply,
      headers: pick(reply.headers, (name) => BODY_HEADERS.test(name) || this.#isAnswerHeader(name)) ?? {},
    };
  }

  #isAnswerHeader(name: string): boolean {
    return ANSWER_HEADERS.test(name) || this.settings.replyHeaders.includes(name);
  }
}

function pick(headers: HttpHeaders, keep: (name: string) => boolean | undefined): HttpHeaders | undefined {
  let kept: Record<string, string | undefined> | undefined;
  for (const name in headers) {
    if (!keep(name)) continue;
    kept ??= {};
    kept[name] = headers[name];
  }
  return kept;
}
