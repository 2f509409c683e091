import { canInflate, codingOf, inflated } from '../../codecs/compression.js';
import type { RemoteSettings } from '../../config/backend-schema.js';
import type { Cancellation } from '../../core/cancellation.js';
import type { ControlOrder, VersionState } from '../../core/catalog.js';
import { badReply, GatewayError } from '../../core/errors.js';
import type { Intake } from '../../core/memory/intake.js';
import { replyIntake } from '../../core/memory/intake.js';
import { type HttpHeaders, type HttpReply, lengthOf } from '../../core/message.js';
import type { Parcel, Readiness, Receipt, Replica } from '../../core/replica.js';
import type { Context } from '../../core/service.js';
import { NO_SIGNATURE, type Selector, type Signature } from '../../core/signature.js';
import type { Backend, Get } from '../../protocols/http.js';
import { asLookup, callHeaders, ownFault, readinessOf } from '../calls.js';
import type { Endpoint } from '../endpoint.js';
import { HttpClient } from './client.js';
import { ReplyHeaders } from './reply-headers.js';
import type { HttpCall } from './service.js';

/** One HTTP server. */
export class HttpReplica implements Replica<HttpCall, HttpReply> {
  readonly #client: HttpClient;
  readonly #headers: HttpHeaders;

  constructor(
    private readonly backend: Backend,
    private readonly settings: RemoteSettings,
    endpoint: Endpoint,
  ) {
    this.#client = new HttpClient(endpoint, settings.maxConnections);
    this.#headers = { host: endpoint.url.host, ...backend.headers, ...settings.headers };
  }

  async send(
    { model, isStateful, content }: Parcel<HttpCall>,
    context: Context,
    timeoutMs: number,
  ): Promise<Receipt<HttpReply>> {
    const { backend, settings } = this;
    const { path, message, isNative, streams } = content;
    const { body, tail } = message;
    const length = tail && { 'content-length': String(lengthOf(message)) };
    const intake = replyIntake(context.memory, settings.maxReplySize);
    let reply = await this.#client.send(
      {
        method: 'POST',
        path,
        headers: Object.assign(callHeaders(context), message.headers, length, this.#headers),
        body: tail ? [body, ...tail] : body,
        model,
        repeatable: !isStateful,
        intake,
        streaming: streams && backend.isStream ? { isStream: backend.isStream, gapMs: timeoutMs } : undefined,
      },
      context.cancellation,
    );
    const session = backend.sessionHeader && reply.headers[backend.sessionHeader]?.split(';', 1)[0];
    if (reply.stream) return { content: reply, session, stream: reply.stream };
    if (reply.headers['content-encoding'] !== undefined) reply = await plain(reply, intake, context.cancellation);

    if (reply.status >= 300) {
      const failure = backend.failure(reply);
      const error = ownFault(failure, context);
      if (!isNative || error !== failure) throw error;
      throw error.with(error.message, { reply: new ReplyHeaders(backend, settings).relayed(reply) });
    }
    const hidden = backend.hiddenFailure?.(reply);
    if (hidden) throw hidden;
    return { content: reply, session };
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

  standings(model: string): Promise<Readiness[]> {
    let failure: GatewayError | undefined;
    const get: Get = async (path) => {
      const reply = await this.#get(path);
      const { status } = reply;
      const code = status === 401 || status === 403 ? 'forbidden' : 'unavailable';
      if (status >= 300) failure = new GatewayError(code, `it answers ${status} at ${path}`);
      return reply;
    };
    return readinessOf(this.backend.ready?.(model, {}, get) ?? this.backend.healthy(get), () => failure);
  }

  async control(model: string, order: ControlOrder, timeoutMs: number): Promise<void> {
    const { path, body, headers } = this.backend.control!(model, order);
    const intake = replyIntake(undefined, this.settings.maxReplySize);
    const call = {
      method: 'POST',
      path,
      body,
      headers: { ...headers, ...this.#headers },
      repeatable: false,
      intake,
    } as const;
    const reply = await asLookup((cancellation) => this.#client.send(call, cancellation), timeoutMs);
    if (reply.status >= 300) throw this.backend.failure(reply);
  }

  healthy(): Promise<boolean> {
    return this.backend.healthy(this.#get);
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  readonly #get: Get = (path) => {
    const intake = replyIntake(undefined, this.settings.maxReplySize);
    return asLookup((cancellation) =>
      this.#client.send({ method: 'GET', path, headers: this.#headers, repeatable: true, intake }, cancellation),
    );
  };
}

/** Some servers compress a reply without being asked to. */
async function plain(reply: HttpReply, intake: Intake, cancellation: Cancellation): Promise<HttpReply> {
  const coding = codingOf(reply.headers);
  if (coding === undefined || !canInflate(coding)) return reply;
  const body = await inflated(reply.body, coding, intake, cancellation).catch((error: GatewayError) => {
    throw error.code === 'bad_request' ? badReply(error.message) : error;
  });
  return { status: reply.status, headers: { ...reply.headers, 'content-encoding': undefined }, body };
}
