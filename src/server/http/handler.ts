import { randomUUID } from 'node:crypto';
import type { Readable } from 'node:stream';
import { LIGHT_BYTES, weigh } from '../../codecs/weight.js';
import { GONE } from '../../core/cancellation.js';
import { andThen, lazily, type Soon } from '../../core/concurrency.js';
import { GatewayError, quote } from '../../core/errors.js';
import type { InferResponse, Payload, UnboundRequest } from '../../core/inference.js';
import { TooHeavy } from '../../core/memory/budget.js';
import type { Intake } from '../../core/memory/intake.js';
import { lookupIntake, roomIn } from '../../core/memory/intake.js';
import type { HeaderLookup } from '../../core/message.js';
import { type HttpHeaders, type HttpReply, type HttpRequest, lengthOf, NO_BODY } from '../../core/message.js';
import { isBytes } from '../../core/tensor.js';
import type { Model } from '../../model/model.js';
import type { Frontend, InferenceRoute, LookupRoute, RoutedMessage } from '../../protocols/http.js';
import type { Call, Handler } from '../../runtime/call.js';
import type { Deployment } from '../../runtime/deployment.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { HttpTask, Offload } from '../large/task.js';
import { compressed, readBody } from './body.js';
import { modelInBody, namedModel, namedVersion, noModel, onlyModel } from './model-name.js';
import { type Candidate, guestOf, pickDialect, type Router, routerOf } from './router.js';

/** An HTTP request from a socket, from `fetch` or, with its body read, from the main thread. */
export interface HttpInput {
  readonly method: string;
  /** Path and query. */
  readonly target: string;
  readonly headers: HttpHeaders;
  readonly body: Readable | Buffer | undefined;
  /** Registers what to do if the caller goes away. */
  onAbort?(listener: () => void): void;
  readonly onDelivered?: Handler<HttpReply>['onDelivered'];
  /** Stands in for the model's answer. */
  readonly answer?: InferResponse;
}

/** An inference request whose model and protocol are known. */
interface Asked {
  readonly model: Model;
  readonly frontend: Frontend;
  readonly routed: RoutedMessage;
  readonly unbound: UnboundRequest;
}

/** A reply of more numbers than this is written off the main thread. */
const LIGHT_VALUES = 250_000;

/** Answers every protocol's routes on one listener. `port` is a mount's own port, or undefined for the main one. */
export function createHandler(
  runtime: Runtime,
  offload: Offload,
  port?: number,
): (input: HttpInput) => Promise<HttpReply> {
  return (input) =>
    runtime.handle(new HttpHandler(input, routerOf(runtime.deployment, port), runtime.accepting, offload));
}

export function handlerOfTask(task: HttpTask, deployment: Deployment): Handler<HttpReply> {
  return new HttpHandler(task, routerOf(deployment, task.port), true, undefined);
}

class HttpHandler implements Handler<HttpReply> {
  readonly onDelivered: Handler<HttpReply>['onDelivered'];
  readonly header: HeaderLookup = (name) => this.input.headers[name];
  readonly #path: string;
  readonly #query: string | undefined;
  /** The protocols that have this path and method. */
  #candidates: readonly Candidate[] = [];
  /** What is known so far of the caller's protocol, whose shape an error takes. */
  #possible: readonly Candidate[] = [];

  constructor(
    private readonly input: HttpInput,
    private readonly router: Router,
    private readonly accepting: boolean,
    private readonly offload: Offload | undefined,
  ) {
    this.onDelivered = input.onDelivered;
    const { target } = input;
    const mark = target.indexOf('?');
    this.#path = mark < 0 ? target : target.slice(0, mark);
    this.#query = mark < 0 ? undefined : target.slice(mark + 1);
  }

  isOpen(): boolean {
    const method = this.input.method === 'HEAD' ? 'GET' : this.input.method;
    const routes = this.router.candidates(this.#path);
    this.#candidates = routes.filter(({ route }) => route.methods.includes(method));
    this.#possible = this.#candidates.length > 0 ? this.#candidates : routes;
    const route = this.#candidates[0]?.route;
    return route !== undefined && 'answer' in route && route.open === true;
  }

  answer(call: Call): Promise<HttpReply> {
    const candidates = this.#candidates;
    if (candidates.length === 0) throw this.#noRoute();
    const { cancellation } = call;
    this.input.onAbort?.(() => cancellation.cancel(GONE));
    return 'answer' in candidates[0]!.route
      ? this.#lookUp(call, candidates).then((reply) => paidFor(reply, call))
      : this.#receive(call, candidates);
  }

  refuse(error: GatewayError): HttpReply {
    const possible = this.#possible;
    const { http } =
      possible.length > 0
        ? pickDialect(possible, this.#message(possible, NO_BODY), undefined).dialect
        : this.router.dialectAt(this.#path);
    return error.reply ? (http.relayedError?.(error, this.#path) ?? error.reply) : http.error(error, this.#path);
  }

  #noRoute(): GatewayError {
    const allowed = [...new Set(this.#possible.flatMap(({ route }) => route.methods))].join(' or ');
    if (!allowed) return new GatewayError('not_found', `no route ${quote(this.#path)}; /openapi.json lists them`);
    return new GatewayError('method_not_allowed', `${this.input.method} is not allowed here; use ${allowed}`);
  }

  #choose(candidates: readonly Candidate[], message: HttpRequest, backend: string | undefined): Candidate {
    const chosen = pickDialect(candidates, message, backend);
    this.#possible = [chosen];
    return chosen;
  }

  #message(candidates: readonly Candidate[], body: Buffer): HttpRequest {
    const { method, headers } = this.input;
    return { method, path: candidates[0]!.path, query: this.#query, headers, body };
  }

  #body(call: Call, intake: Intake): Promise<Buffer> | Buffer {
    const { method, headers, body } = this.input;
    if (!body || method === 'GET' || method === 'HEAD') return NO_BODY;
    return Buffer.isBuffer(body) ? body : readBody(body, headers, intake, call.cancellation);
  }

  async #lookUp(call: Call, candidates: readonly Candidate[]): Promise<HttpReply> {
    const { models, settings } = call.deployment;
    const message = this.#message(candidates, await this.#body(call, lookupIntake(call.memory)));
    const name = namedModel(candidates[0]!, message, call) ?? onlyModel(call);
    const chosen = this.#choose(candidates, message, name === undefined ? undefined : models.get(name)?.protocol);
    const { mountModel, version, label } = chosen;
    const route = chosen.route as LookupRoute;
    // A probe under the mount of a model that does not exist must fail, for those who may know that.
    if (mountModel !== undefined && !(route.open && settings.auth)) call.model(mountModel);
    return route.answer({
      message,
      selector: { version, label },
      accepting: this.accepting,
      model: () => call.model(name ?? noModel(chosen, call)),
      models: () => call.models().filter((model) => mountModel === undefined || model.name === mountModel),
    });
  }

  async #receive(call: Call, candidates: readonly Candidate[]): Promise<HttpReply> {
    // The model is found before the body is read, where it can be, so that a refused body counts against it.
    const head = this.#message(candidates, NO_BODY);
    const name = namedModel(candidates[0]!, head, call);
    const model = name === undefined ? undefined : call.model(name);
    let body = NO_BODY;
    try {
      call.charge();
      body = await this.#body(call, call.intake);
      // A body that is only relayed takes no work, and its reply may be a stream, which cannot cross threads.
      if (this.offload && (candidates[0]!.route as InferenceRoute).operation !== 'relay') {
        call.memory.allowance = LIGHT_BYTES;
        call.memory.expand(weigh(body));
      }
      const message = this.#message(candidates, body);
      const asked = this.#read(call, candidates, message, model ?? (await this.#modelOf(call, candidates, message)));
      const response = this.input.answer ?? (await call.infer(asked.model, asked.unbound));
      const reply = response.relay
        ? finished(response.relay, response, asked)
        : andThen(asked.unbound.payload(), (payload) => this.#write(call, asked, payload, response));
      return paidFor(reply instanceof Promise ? await reply : reply, call);
    } catch (error) {
      if (model && !call.isCounted) {
        call.countAgainst(
          model,
          this.#choose(candidates, this.#message(candidates, body.subarray(0, 4096)), model.protocol).dialect.name,
        );
      }
      if (error instanceof TooHeavy) return paidFor(await this.#elsewhere(call, body, model), call);
      throw error;
    }
  }

  #elsewhere(call: Call, body: Buffer, model: Model | undefined, answer?: InferResponse): Promise<HttpReply> {
    const { method, target, headers } = this.input;
    return this.offload!(
      call,
      { transport: 'http', port: this.router.port, method, target, headers, body, answer },
      model?.name,
    );
  }

  async #modelOf(call: Call, candidates: readonly Candidate[], message: HttpRequest): Promise<Model> {
    const likely = this.#choose(candidates, message, undefined);
    return call.model((await modelInBody(candidates, message, call)) ?? noModel(likely, call));
  }

  #read(call: Call, candidates: readonly Candidate[], message: HttpRequest, model: Model): Asked {
    const chosen = this.#choose(candidates, message, model.protocol);
    const { dialect, route, label } = chosen;
    call.countAgainst(model, dialect.name);
    const { operation, hostsGuests } = route as InferenceRoute;
    const { name: protocol, http: frontend } = (hostsGuests && guestOf(message, model.protocol)) || dialect;
    const routed: RoutedMessage = { message, operation, model, room: roomIn(call.intake, true) };
    const unbound = {
      protocol,
      operation,
      version: namedVersion(chosen, message),
      label,
      message,
      session: sessionOf(dialect.http, message),
      streams: this.offload !== undefined,
      size: message.body.length,
      payload: lazily(() => frontend.decode(routed)),
    };
    return { model, frontend, routed, unbound };
  }

  #write(call: Call, asked: Asked, payload: Payload, response: InferResponse): Soon<HttpReply> {
    const { model, frontend, routed } = asked;
    return this.offload && isHeavyToWrite(response, frontend, payload)
      ? this.#elsewhere(call, routed.message.body, model, response)
      : finished(frontend.encode(response, payload, routed), response, asked);
  }
}

/** Adds the backend's headers to a reply, and compresses it. */
function finished(written: HttpReply, { headers }: InferResponse, { frontend, routed }: Asked): Soon<HttpReply> {
  const reply = headers ? { ...written, headers: { ...headers, ...written.headers } } : written;
  const acceptEncoding = frontend.compresses && !reply.stream ? routed.message.headers['accept-encoding'] : undefined;
  return acceptEncoding === undefined ? reply : compressed(reply, acceptEncoding);
}

function paidFor(reply: HttpReply, { memory }: Call): HttpReply {
  memory.keep(lengthOf(reply));
  return reply;
}

/** Only plain numbers cross to another thread for less than it costs to write them. */
function isHeavyToWrite({ outputs }: InferResponse, { isRaw }: Frontend, asked: Payload): boolean {
  const values = outputs.reduce((count, output) => count + (isRaw?.(output, asked) ? 0 : output.data.length), 0);
  if (values <= LIGHT_VALUES) return false;
  return outputs.every(({ data, untyped }) => !untyped && !(isBytes(data) && data.length > 1000));
}

/** A request that opens a session has no id yet, so any replica may be its home. */
function sessionOf({ sessionHeaders }: Frontend, { headers }: HttpRequest): string | undefined {
  if (!sessionHeaders?.some((name) => headers[name] !== undefined)) return undefined;
  const id = headers[sessionHeaders[0]!];
  return id && id !== 'NEW_SESSION' ? id : randomUUID();
}
