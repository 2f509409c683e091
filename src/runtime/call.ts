import type { Environment } from '../backends/environment.js';
import { suggest } from '../config/problems.js';
import { Cancellation, GONE } from '../core/cancellation.js';
import { GatewayError, quote, toGatewayError, UNKNOWN_MODEL } from '../core/errors.js';
import type { InferResponse, UnboundRequest } from '../core/inference.js';
import { Account } from '../core/memory/budget.js';
import type { Intake } from '../core/memory/intake.js';
import { requestIntake } from '../core/memory/intake.js';
import type { HeaderLookup, HttpHeaders, HttpReply } from '../core/message.js';
import { afterStream } from '../core/message.js';
import { newRequestId } from '../core/request-id.js';
import type { Trace } from '../core/service.js';
import { NOT_FORWARDED } from '../core/service.js';
import type { Model } from '../model/model.js';
import { serverTiming } from '../telemetry/server-timing.js';
import { type RequestOutcome, traceContextOf } from '../telemetry/tracer.js';
import { type Caller, STRANGER } from './access.js';
import type { Deployment } from './deployment.js';

export const NO_KEY = new GatewayError('unauthenticated', 'send a valid API key, as a Bearer token or in x-api-key');

/** What every transport's reply has. The status is HTTP's. */
export interface Status {
  readonly status: number;
  readonly headers: HttpHeaders;
  readonly stream?: HttpReply['stream'];
}

/** A transport's part in one request. */
export interface Handler<Reply extends Status> {
  readonly header: HeaderLookup;
  /** Whether it needs no key, as a health probe does. A caller without one then sees no model. */
  isOpen?(deployment: Deployment): boolean;
  answer(call: Call): Promise<Reply>;
  /** Puts an error in the caller's own form. */
  refuse(error: GatewayError): Reply;
  /** Where a reply can lie unread: registers what to do once it has been taken or dropped. Till then it is paid for. */
  onDelivered?(listener: () => void): void;
}

interface Target {
  readonly model: string;
  readonly protocol: string;
}

/** All that came of a call, as one thread tells another. */
export interface Outcome<Reply> {
  /** Absent where the failure has not been put in the caller's form. */
  readonly reply: Reply | undefined;
  readonly failure: GatewayError | undefined;
  readonly target: Target | undefined;
  readonly trace: Trace;
}

/**
 * One request on any transport. It holds the deployment that the request began with, and is the one place that
 * checks a key, charges a rate limit, counts and logs.
 */
export class Call {
  readonly cancellation = new Cancellation();
  readonly memory: Account;
  readonly trace: Trace;
  readonly #startedAt: number;
  #failure: GatewayError | undefined;
  #intake: Intake | undefined;
  #isCharged = false;
  #caller: Caller = STRANGER;
  #target: Target | undefined;
  #endSpan: ((outcome: RequestOutcome) => void) | undefined;

  constructor(
    readonly deployment: Deployment,
    private readonly env: Environment,
    private readonly header: HeaderLookup,
  ) {
    const id = header('x-request-id');
    const { traceparent, tracestate } = traceContextOf(header);
    this.trace = {
      requestId: id !== undefined && /^[!-~]{1,128}$/.test(id) ? id : newRequestId(),
      traceparent,
      tracestate,
    };
    this.memory = new Account(env.budget);
    this.#startedAt = env.clock.now();
  }

  async serve<Reply extends Status>(handler: Handler<Reply>): Promise<Reply> {
    const { deployment } = this;
    let reply: Reply | undefined;
    deployment.enter();
    try {
      try {
        this.#admit(handler);
        reply = await handler.answer(this);
      } catch (error) {
        reply = this.#refuse(handler, error);
      }
      return { ...reply, headers: Object.assign(this.#replyHeaders(this.#failure), reply.headers) };
    } finally {
      const stream = reply?.stream;
      if (stream) afterStream(stream, () => this.#endStream(stream));
      else this.#end(reply?.status ?? 500, handler);
    }
  }

  /** A stream that breaks off has had its 200, but is counted by what became of it. */
  #endStream({ readableEnded, errored }: NonNullable<Status['stream']>): void {
    if (!readableEnded) this.#failure = errored instanceof GatewayError ? errored : GONE;
    this.#end(this.#failure?.status ?? 200);
  }

  #end(status: number, handler?: Handler<Status>): void {
    const { memory } = this;
    this.cancellation.forget();
    if (handler?.onDelivered) handler.onDelivered(() => memory.close());
    else memory.close();
    this.#record(status, this.#failure);
    this.deployment.leave();
  }

  /** Does the work of a call that another thread has begun, and will count and log. */
  async serveFor<Reply extends Status>(trace: Trace, handler: Handler<Reply>): Promise<Outcome<Reply>> {
    Object.assign(this.trace, trace);
    this.#isCharged = true;
    let reply: Reply;
    try {
      this.#admit(handler);
      reply = await handler.answer(this);
    } catch (error) {
      reply = this.#refuse(handler, error);
    } finally {
      this.memory.close();
    }
    return { reply, failure: this.#failure, target: this.#target, trace: this.trace };
  }

  /** The other side of that: `work` has another thread serve this call. */
  async delegate<Reply>(work: (trace: Trace) => Promise<Outcome<Reply>>): Promise<Reply> {
    this.charge();
    this.#endSpan ??= this.env.tracer?.request(this.trace);
    const { reply, failure, target, trace } = await work(this.trace);
    Object.assign(this.trace, trace);
    this.#target = target ?? this.#target;
    this.#failure = failure;
    if (!reply) throw failure;
    return reply;
  }

  /** Counts it against its key's rate limit, once. A transport does that before it reads a body. */
  charge(): void {
    if (this.#isCharged) return;
    this.#isCharged = true;
    this.#caller.charge();
  }

  /** The terms for its body, and for what that expands to. */
  get intake(): Intake {
    this.#intake ??= requestIntake(this.memory, this.deployment.settings.server.maxBodySize);
    return this.#intake;
  }

  models(): Model[] {
    return [...this.deployment.models.values()].filter(({ name }) => this.#caller.may(name));
  }

  /** A key that is limited to some models gets a 403 for every other name, and so learns nothing of what exists. */
  model(name: string): Model {
    if (!this.#caller.may(name)) throw new GatewayError('forbidden', `this key may not use the model ${quote(name)}`);
    const model = this.deployment.models.get(name);
    if (model) return model;
    const known = this.models().map((each) => each.name);
    const message = `no model ${quote(name)}${suggest(name.slice(0, 100), known.slice(0, 50))}`;
    throw new GatewayError('not_found', message, { cause: UNKNOWN_MODEL });
  }

  get isCounted(): boolean {
    return this.#target !== undefined;
  }

  /** Marks this as an inference request. From here on, whatever becomes of it is counted against the model. */
  countAgainst(model: Model, protocol: string): void {
    this.#target = { model: model.name, protocol };
    this.#endSpan ??= this.env.tracer?.request(this.trace);
  }

  /** `timeoutMs` is the caller's own limit, where its transport has one. */
  infer(model: Model, unbound: UnboundRequest, timeoutMs = Infinity): Promise<InferResponse> {
    this.charge();
    const { cancellation, memory, header, trace } = this;
    const deadline = this.#startedAt + timeoutMs;
    return model.service(unbound, {
      cancellation,
      memory,
      deadline,
      header,
      forwarded: NOT_FORWARDED,
      scope: this.#caller.scope,
      trace,
    });
  }

  #admit(handler: Handler<Status>): void {
    this.#caller = this.deployment.access.identify(this.header) ?? STRANGER;
    if (!handler.isOpen?.(this.deployment) && this.#caller === STRANGER) throw NO_KEY;
  }

  #refuse<Reply extends Status>(handler: Handler<Reply>, error: unknown): Reply {
    this.#failure = toGatewayError(error);
    if (!this.#failure.reply) this.memory.close();
    return handler.refuse(this.#failure);
  }

  /** What the gateway adds to every answer. */
  #replyHeaders(failure: GatewayError | undefined): Record<string, string> {
    const { requestId, servedBy, cache } = this.trace;
    const headers: Record<string, string> = { 'x-request-id': requestId };
    if (failure?.retryAfterSeconds !== undefined) headers['retry-after'] = String(failure.retryAfterSeconds);
    if (failure?.code === 'unauthenticated') headers['www-authenticate'] = 'Bearer';
    if (!this.#target) return headers;
    if (servedBy !== undefined) headers['x-tensorgate-model'] = encodeURIComponent(servedBy);
    if (cache !== undefined) headers['x-tensorgate-cache'] = cache;
    headers['server-timing'] = serverTiming(this.trace, this.env.clock.now() - this.#startedAt);
    return headers;
  }

  /** Whether another model may answer for this one. */
  #delegates(model: string): boolean {
    const { split, fallback, versions } = this.deployment.settings.models[model]!;
    return (split ?? fallback ?? versions) !== undefined;
  }

  #record(status: number, error: GatewayError | undefined): void {
    const { metrics, log, clock } = this.env;
    const { requestId, servedBy, cache, batchRows } = this.trace;
    const target = this.#target;
    const ms = clock.now() - this.#startedAt;
    if (target) {
      metrics.requests.inc({ model: target.model, protocol: target.protocol, code: status });
      metrics.requestSeconds.observe(target, ms / 1000);
      metrics.timings.add(target.model, '', status, ms);
      if (this.#delegates(target.model)) {
        const labels = { model: target.model, served_by: servedBy ?? target.model };
        metrics.served.inc({ code: status, ...labels });
        metrics.servedSeconds.observe(labels, ms / 1000);
        metrics.timings.add(target.model, `by ${labels.served_by}`, status, ms);
        if (labels.served_by !== target.model) metrics.timings.add(labels.served_by, '', status, ms);
      }
      metrics.statistics.record(target.model, status, ms, this.trace);
      this.#endSpan?.({ ...target, status });
    } else if (error && !error.reply && status !== 502 && status !== 504) {
      metrics.unrouted.inc({ code: status });
    }
    // An error's text may quote a payload, so only its code is logged; of a bug, only where it happened.
    if (error?.code === 'internal') log.error({ requestId, ...target, stack: framesOf(error.cause) }, 'internal error');
    if (this.deployment.settings.log.access && (target || error)) {
      const key = this.#caller.name;
      const identity = this.deployment.models.get(servedBy ?? '')?.identity;
      log.info(
        {
          requestId,
          ...target,
          status,
          error: error?.code,
          ms: Math.round(ms * 100) / 100,
          servedBy,
          identity,
          cache,
          batchRows,
          key,
        },
        'request',
      );
    }
  }
}

function framesOf(cause: unknown): string[] {
  if (!(cause instanceof Error)) return [];
  const frames = cause.stack?.slice(cause.stack.indexOf(cause.message) + cause.message.length) ?? '';
  return [cause.name, ...frames.split('\n').flatMap((line) => line.trim() || [])];
}
