import type { Readable } from 'node:stream';
import { GatewayError, quote, toGatewayError } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import { type HttpHeaders, type HttpReply, type HttpRequest, NO_BODY } from '../../core/message.js';
import type { Frontend, InferenceRoute, LookupRoute, RoutedMessage } from '../../protocols/http.js';
import type { Call } from '../../runtime/call.js';
import type { Deployment } from '../../runtime/deployment.js';
import type { Runtime } from '../../runtime/runtime.js';
import { BodyReader, compressed } from './body.js';
import { modelInBody, namedModel, namedVersion, noModel } from './model-name.js';
import { type Candidate, pickDialect, protocolOf, Router } from './router.js';

/** A request whose body has not been read yet. */
export interface Arrival {
  readonly method: string;
  /** Path and query. */
  readonly target: string;
  readonly headers: HttpHeaders;
  readonly body: Readable | undefined;
  /** Registers what to do if the caller goes away. */
  onClose(listener: () => void): void;
}

const GONE = new GatewayError('cancelled', 'the caller went away');

/** Answers every protocol's routes on one listener. `port` is a mount's own port, or undefined for the main one. */
export function createHandler(runtime: Runtime, port?: number): (arrival: Arrival) => Promise<HttpReply> {
  const routers = new WeakMap<Deployment, Router>();
  const bodies = new BodyReader();

  return async (arrival) => {
    const call = runtime.begin((name) => arrival.headers[name]);
    const { deployment } = call;
    if (!routers.has(deployment)) routers.set(deployment, new Router(deployment.settings, port));
    const visit = new Visit(arrival, call, routers.get(deployment)!, bodies);
    let reply: HttpReply;
    let failure: GatewayError | undefined;
    try {
      reply = await visit.answer(runtime.accepting);
    } catch (error) {
      failure = toGatewayError(error);
      reply = visit.refuse(failure);
    }
    const headers = Object.assign(call.replyHeaders(), reply.headers);
    call.end(reply.status, failure);
    return { status: reply.status, headers, body: reply.body, tail: reply.tail };
  };
}

/** One HTTP request, from its path to its reply. */
class Visit {
  readonly #path: string;
  readonly #query: string | undefined;
  /** What is known so far of the caller's protocol, whose shape an error takes. */
  #possible: readonly Candidate[] = [];

  constructor(
    private readonly arrival: Arrival,
    private readonly call: Call,
    private readonly router: Router,
    private readonly bodies: BodyReader,
  ) {
    const { target } = arrival;
    const mark = target.indexOf('?');
    this.#path = mark < 0 ? target : target.slice(0, mark);
    this.#query = mark < 0 ? undefined : target.slice(mark + 1);
  }

  answer(accepting: boolean): Promise<HttpReply> {
    const candidates = this.#candidates();
    const { route } = candidates[0]!;
    if ('answer' in route && route.open) this.call.identify();
    else this.call.authenticate();
    return 'answer' in route ? this.#lookUp(candidates, accepting) : this.#infer(candidates);
  }

  refuse(error: GatewayError): HttpReply {
    const possible = this.#possible;
    const { frontend } =
      possible.length > 0
        ? pickDialect(possible, this.#message(possible, NO_BODY), undefined)
        : { frontend: this.router.frontendAt(this.#path) };
    const reply = error.reply ? (frontend.relayedError?.(error, this.#path) ?? error.reply) : frontend.error(error);
    const headers: Record<string, string | undefined> = { ...reply.headers };
    if (error.retryAfterSeconds !== undefined) headers['retry-after'] ??= String(error.retryAfterSeconds);
    if (error.code === 'unauthenticated') headers['www-authenticate'] = 'Bearer';
    return { ...reply, headers };
  }

  /** The protocols that have this path and method. Never empty. */
  #candidates(): readonly Candidate[] {
    const method = this.arrival.method === 'HEAD' ? 'GET' : this.arrival.method;
    const routes = this.router.candidates(this.#path);
    const candidates = routes.filter(({ route }) => route.methods.includes(method));
    this.#possible = candidates.length > 0 ? candidates : routes;
    if (candidates.length > 0) return candidates;
    this.call.authenticate();
    const allowed = [...new Set(routes.flatMap(({ route }) => route.methods))].join(' or ');
    if (allowed) throw new GatewayError('method_not_allowed', `${method} is not allowed here; use ${allowed}`);
    throw new GatewayError('not_found', `no route ${quote(this.#path)}; /openapi.json lists them`);
  }

  #choose(candidates: readonly Candidate[], message: HttpRequest, backend: string | undefined): Candidate {
    const chosen = pickDialect(candidates, message, backend);
    this.#possible = [chosen];
    return chosen;
  }

  #message(candidates: readonly Candidate[], body: Buffer): HttpRequest {
    const { method, headers } = this.arrival;
    return { method, path: candidates[0]!.path, query: this.#query, headers, body };
  }

  #body(): Promise<Buffer> | Buffer {
    const { method, headers, body } = this.arrival;
    if (!body || method === 'GET' || method === 'HEAD') return NO_BODY;
    return this.bodies.read(body, headers, this.call.deployment.settings.server.maxBodySize);
  }

  async #lookUp(candidates: readonly Candidate[], accepting: boolean): Promise<HttpReply> {
    const { call } = this;
    const { models, settings } = call.deployment;
    const message = this.#message(candidates, await this.#body());
    const name = namedModel(candidates[0]!, message, call);
    const chosen = this.#choose(candidates, message, name === undefined ? undefined : models.get(name)?.protocol);
    const { mountModel, version, label } = chosen;
    const route = chosen.route as LookupRoute;
    // A probe under the mount of a model that does not exist must fail, for those who may know that.
    if (mountModel !== undefined && !(route.open && settings.auth)) call.model(mountModel);
    return route.answer({
      message,
      selector: { version, label },
      accepting,
      model: () => call.model(name ?? noModel(chosen, call)),
      models: () => call.models().filter((model) => mountModel === undefined || model.name === mountModel),
    });
  }

  async #infer(candidates: readonly Candidate[]): Promise<HttpReply> {
    const { call } = this;
    // The model is found before the body is read, where it can be, so that a refused body counts against it.
    const head = this.#message(candidates, NO_BODY);
    const name = namedModel(candidates[0]!, head, call);
    let model = name === undefined ? undefined : call.model(name);
    let message: HttpRequest;
    try {
      message = this.#message(candidates, await this.#body());
    } catch (error) {
      if (model) call.aimAt(model, this.#choose(candidates, head, model.protocol).frontend.name);
      throw error;
    }
    this.arrival.onClose(() => call.cancellation.cancel(GONE));
    if (!model) {
      const likely = this.#choose(candidates, message, undefined);
      model = call.model((await modelInBody(candidates, message)) ?? noModel(likely, call));
    }
    const chosen = this.#choose(candidates, message, model.protocol);
    const { frontend, route, label } = chosen;
    call.aimAt(model, frontend.name);

    const { operation } = route as InferenceRoute;
    const routed: RoutedMessage = { message, operation, model, maxBytes: call.deployment.settings.server.maxBodySize };
    const payload = decodingOnce(frontend, routed);
    const version = namedVersion(chosen, message);
    const size = message.body.length;
    const unbound = { protocol: protocolOf(frontend), operation, version, label, message, size, payload };
    const response = await call.infer(model, unbound);

    let reply = response.relay ?? frontend.encode(response, await payload(), routed);
    if (response.headers) reply = { ...reply, headers: { ...response.headers, ...reply.headers } };
    const acceptEncoding = frontend.compresses ? message.headers['accept-encoding'] : undefined;
    return acceptEncoding === undefined ? reply : compressed(reply, acceptEncoding);
  }
}

function decodingOnce(frontend: Frontend, routed: RoutedMessage): () => Promise<Payload> {
  const decode = async (): Promise<Payload> => frontend.decode(routed);
  let payload: Promise<Payload> | undefined;
  return () => {
    payload ??= decode();
    return payload;
  };
}
