import { canInflate, codingOf, inflated } from '../../codecs/compression.js';
import type { RemoteSettings } from '../../config/backend-schema.js';
import { Cancellation } from '../../core/cancellation.js';
import type { VersionState } from '../../core/catalog.js';
import { badReply, GatewayError, readingReply } from '../../core/errors.js';
import type { InferResponse } from '../../core/inference.js';
import { type InferRequest, isStateful } from '../../core/inference.js';
import { type HttpHeaders, type HttpMessage, type HttpReply, lengthOf, pickHeaders } from '../../core/message.js';
import type { Replica } from '../../core/replica.js';
import { relayedHeaders } from '../../core/replica.js';
import type { Context, Service } from '../../core/service.js';
import { NO_SIGNATURE, type Selector, type Signature } from '../../core/signature.js';
import type { Backend, Get } from '../../protocols/http.js';
import { callHeaders, LOOKUP_TIMEOUT_MS, ownFault } from '../calls.js';
import type { Endpoint } from '../endpoint.js';
import { HttpClient } from './client.js';

/** Reply headers that say something about the answer, and so reach the caller of any protocol. */
const ANSWER_HEADERS = /^(x-seldon-alibi-|x-amzn-sagemaker-(custom-attributes|closed-session-id)$)/;
/** Those that belong to a relayed body. */
const BODY_HEADERS = /^(ce-|(content-type|content-encoding|inference-header-content-length|seldon-puid|retry-after)$)/;

/** How servers say that they cannot read a type of body, or write a type of reply. */
const WRONG_TYPE = /unsupported (accept|content)|(content|accept).{0,60}(not supported|not an accepted)/i;

/** One HTTP server, spoken to in its protocol. */
export class HttpReplica implements Replica {
  readonly #client: HttpClient;
  readonly #headers: HttpHeaders;
  /** The models that have refused the default form, and taken the spare one. */
  readonly #takeSpareForm = new Set<string>();

  constructor(
    private readonly backend: Backend,
    private readonly settings: RemoteSettings,
    endpoint: Endpoint,
  ) {
    this.#client = new HttpClient(endpoint, settings.maxConnections, settings.maxReplySize);
    this.#headers = { host: endpoint.url.host, ...backend.headers, ...settings.headers };
  }

  readonly infer: Service = (request, context) => {
    const form = request.formIsGuess ? this.backend.spareForm?.(request) : undefined;
    if (form === undefined) return this.#call(request, context);
    if (this.#takeSpareForm.has(request.model)) return this.#call({ ...request, form }, context);
    return this.#call(request, context).catch(async (error: unknown) => {
      const isWrongType =
        error instanceof GatewayError && (error.code === 'unsupported_media' || WRONG_TYPE.test(error.message));
      if (!isWrongType) throw error;
      const response = await this.#call({ ...request, form }, context);
      this.#takeSpareForm.add(request.model);
      return response;
    });
  };

  async #call(request: InferRequest, context: Context): Promise<InferResponse> {
    const { backend } = this;
    const { relay, carriage } = request;
    const message = relay ? this.#relayed(relay) : (carriage?.write(request.inputs) ?? backend.encode(request));
    let reply = await this.#post(request, message, context);
    if (reply.headers['content-encoding'] !== undefined) reply = await this.#plain(reply);
    const failure = reply.status >= 300 ? backend.failure(reply) : undefined;
    if (failure) {
      const error = ownFault(failure, context);
      throw (relay ?? carriage) && error === failure
        ? error.with(error.message, { reply: this.#forCaller(reply) })
        : error;
    }
    const hidden = backend.hiddenFailure?.(reply);
    if (hidden) throw hidden;

    const session = backend.sessionHeader && reply.headers[backend.sessionHeader]?.split(';', 1)[0];
    const read = () => readingReply(() => backend.decode(reply, request));
    if (relay) return { outputs: [], relay: this.#forCaller(reply), read, session };
    const response = carriage?.read?.(reply) ?? read();
    const headers = pickHeaders(reply.headers, (name) => this.#isAnswerHeader(name));
    return headers || response.relay
      ? { headers, session, ...response, relay: response.relay && this.#forCaller(response.relay) }
      : response;
  }

  /** Some servers compress a reply without being asked to. */
  async #plain(reply: HttpReply): Promise<HttpReply> {
    const coding = codingOf(reply.headers);
    if (coding === undefined || !canInflate(coding)) return reply;
    const { maxReplySize } = this.settings;
    const body = await inflated(reply.body, coding, maxReplySize).catch((error: GatewayError) => {
      throw badReply(error.message);
    });
    if (!body) throw badReply(`it is larger than maxReplySize, ${maxReplySize} bytes`);
    return { status: reply.status, headers: { ...reply.headers, 'content-encoding': undefined }, body };
  }

  async versionStates(model: string, selector: Selector): Promise<readonly VersionState[] | undefined> {
    return this.backend.versionStates?.(model, selector, this.#get);
  }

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
    return { headers: relayedHeaders(headers, this.backend), body };
  }

  #forCaller(reply: HttpReply): HttpReply {
    return {
      ...reply,
      headers: pickHeaders(reply.headers, (name) => BODY_HEADERS.test(name) || this.#isAnswerHeader(name)) ?? {},
    };
  }

  #isAnswerHeader(name: string): boolean {
    return (
      ANSWER_HEADERS.test(name) || name === this.backend.sessionHeader || this.settings.replyHeaders.includes(name)
    );
  }
}
