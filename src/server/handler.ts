import type { Readable } from 'node:stream';
import { badRequest, GatewayError, quote, toGatewayError } from '../core/errors.js';
import type { Payload } from '../core/inference.js';
import { type HttpHeaders, type HttpReply, type HttpRequest, NO_BODY } from '../core/message.js';
import type { Deployment } from '../gateway/deployment.js';
import type { Exchange } from '../gateway/exchange.js';
import type { Model } from '../gateway/model.js';
import type { Runtime } from '../gateway/runtime.js';
import type { Call, Frontend, InferenceRoute, LookupRoute } from '../protocols/protocol.js';
import { BodyReader, compressed } from './body.js';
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

  function routerOf(deployment: Deployment): Router {
    if (!routers.has(deployment)) routers.set(deployment, new Router(deployment.settings, port));
    return routers.get(deployment)!;
  }

  return async (arrival) => {
    const { method, target, headers } = arrival;
    const exchange = runtime.begin((name) => headers[name]);
    const mark = target.indexOf('?');
    const [path, query] = mark < 0 ? [target, undefined] : [target.slice(0, mark), target.slice(mark + 1)];
    const router = routerOf(exchange.deployment);
    // Errors take the shape of the best guess at the caller's protocol so far.
    let frontend: Frontend | undefined;
    let reply: HttpReply;
    let failure: GatewayError | undefined;
    try {
      const routes = router.candidates(path);
      const candidates = routes.filter(({ route }) => route.methods.includes(method === 'HEAD' ? 'GET' : method));
      frontend = (candidates[0] ?? routes[0])?.frontend;
      if (candidates.length === 0) throw noRoute(method, path, routes, exchange);

      let message: HttpRequest = { method, path: candidates[0]!.path, query, headers, body: NO_BODY };
      const choose = () => pickDialect(candidates, message, backendOf(candidates[0]!, message, exchange));
      let chosen = choose();
      frontend = chosen.frontend;
      if ('answer' in chosen.route && chosen.route.open) exchange.identify();
      else exchange.authenticate();

      // The model is found before the body is read, where it can be, so that a refused body counts against it.
      const isInference = 'operation' in chosen.route;
      const name = isInference ? namedModel(chosen, message, exchange) : undefined;
      if (name !== undefined) exchange.aimAt(exchange.model(name), frontend.name);
      if (arrival.body && method !== 'GET' && method !== 'HEAD') {
        message = {
          ...message,
          body: await bodies.read(arrival.body, headers, exchange.deployment.settings.server.maxBodySize),
        };
        chosen = choose();
        frontend = chosen.frontend;
      }

      if ('answer' in chosen.route) reply = await lookUp(chosen, chosen.route, message, exchange, runtime.accepting);
      else {
        arrival.onClose(() => exchange.cancellation.cancel(GONE));
        const model = exchange.model(name ?? (await modelInBody(candidates, message)) ?? noModel(chosen, exchange));
        if (name === undefined) chosen = pickDialect(candidates, message, model.protocol);
        frontend = chosen.frontend;
        reply = await infer(chosen, chosen.route as InferenceRoute, model, message, exchange);
      }
    } catch (error) {
      failure = toGatewayError(error);
      reply = errorReply(failure, frontend ?? router.frontendAt(path), path);
    }
    const replyHeaders = Object.assign(exchange.replyHeaders(), reply.headers);
    exchange.end(reply.status, failure);
    return { status: reply.status, headers: replyHeaders, body: reply.body };
  };
}

async function infer(
  chosen: Candidate,
  { operation }: InferenceRoute,
  model: Model,
  message: HttpRequest,
  exchange: Exchange,
) {
  const { frontend, version, label } = chosen;
  exchange.aimAt(model, frontend.name);
  const call: Call = { message, operation, model, maxBytes: exchange.deployment.settings.server.maxBodySize };
  let parsed: Promise<Payload> | undefined;
  const decode = async () => frontend.decode(call);
  const payload = (): Promise<Payload> => {
    parsed ??= decode();
    return parsed;
  };
  const size = message.body.length;
  const incoming = {
    protocol: protocolOf(frontend),
    operation,
    version: version ?? parameterOf(message, 'model_version'),
    label,
    message,
    size,
    payload,
  };
  const response = await exchange.infer(model, incoming);

  let reply = response.relay ?? frontend.encode(response, await payload(), call);
  if (response.headers) reply = { ...reply, headers: { ...response.headers, ...reply.headers } };
  const acceptEncoding = frontend.compresses ? message.headers['accept-encoding'] : undefined;
  return acceptEncoding === undefined ? reply : compressed(reply, acceptEncoding);
}

function lookUp(chosen: Candidate, route: LookupRoute, message: HttpRequest, exchange: Exchange, accepting: boolean) {
  const { mountModel, version, label } = chosen;
  // A probe under the mount of a model that does not exist must fail, for those who may know that.
  if (mountModel !== undefined && (!route.open || !exchange.deployment.settings.auth)) exchange.model(mountModel);
  return route.answer({
    message,
    selector: { version, label },
    accepting,
    model: () => exchange.model(namedModel(chosen, message, exchange) ?? noModel(chosen, exchange)),
    models: () => exchange.models().filter(({ name }) => mountModel === undefined || name === mountModel),
  });
}

/** The model that the path, the mount, the query or a header names; else the only one that there is. */
function namedModel(candidate: Candidate, message: HttpRequest, exchange: Exchange): string | undefined {
  const { mountModel, path } = candidate;
  const { models } = exchange.deployment;
  const target = message.headers['x-amzn-sagemaker-target-model']?.replace(/\.tar\.gz$/, '');
  // A SageMaker endpoint may hold many models, and its callers then name one by its archive.
  const model = path.startsWith('/endpoints/') ? (target ?? candidate.model) : candidate.model;
  // Clients of an old server still use its name for the one model that a mount holds.
  if (model !== undefined) return mountModel !== undefined && !models.has(model) ? mountModel : model;
  const named = mountModel ?? parameterOf(message, 'model_name') ?? target;
  if (named !== undefined) return named;
  const usable = exchange.models();
  return usable.length === 1 ? usable[0]!.name : undefined;
}

function parameterOf({ query, headers }: HttpRequest, name: string): string | undefined {
  const value = (query && new URLSearchParams(query).get(name)) || headers[name];
  if (value === '.' || value === '..') throw badRequest(`${name} is not a valid name`);
  return value;
}

function backendOf(candidate: Candidate, message: HttpRequest, exchange: Exchange): string | undefined {
  const { models } = exchange.deployment;
  const name = namedModel(candidate, message, exchange) ?? (models.size === 1 ? [...models.keys()][0] : undefined);
  return name === undefined ? undefined : models.get(name)?.protocol;
}

async function modelInBody(candidates: readonly Candidate[], message: HttpRequest): Promise<string | undefined> {
  return candidates.find(({ frontend }) => frontend.modelName)?.frontend.modelName?.(message);
}

function noModel({ frontend, path }: Candidate, exchange: Exchange): never {
  const urls = exchange.models().map(({ name }) => `/${frontend.name}/${encodeURIComponent(name)}${path}`);
  throw badRequest(`this path names no model; add ?model_name=NAME, or use ${urls.slice(0, 20).join(' or ')}`);
}

function noRoute(method: string, path: string, routes: readonly Candidate[], exchange: Exchange): GatewayError {
  exchange.authenticate();
  const allowed = [...new Set(routes.flatMap(({ route }) => route.methods))];
  if (allowed.length > 0)
    return new GatewayError('method_not_allowed', `${method} is not allowed here; use ${allowed.join(' or ')}`);
  return new GatewayError('not_found', `no route ${quote(path)}; /openapi.json lists them`);
}

function errorReply(error: GatewayError, frontend: Frontend, path: string): HttpReply {
  const reply = error.reply ? (frontend.relayedError?.(error, path) ?? error.reply) : frontend.error(error);
  const headers: Record<string, string | undefined> = { ...reply.headers };
  if (error.retryAfterSeconds !== undefined) headers['retry-after'] ??= String(error.retryAfterSeconds);
  if (error.code === 'unauthenticated') headers['www-authenticate'] = 'Bearer';
  return { ...reply, headers };
}
