import { randomUUID } from 'node:crypto';
import type { Environment } from '../backends/environment.js';
import { suggest } from '../config/problems.js';
import { Cancellation } from '../core/cancellation.js';
import { GatewayError, quote } from '../core/errors.js';
import type { InferResponse, UnboundRequest } from '../core/inference.js';
import type { Trace } from '../core/service.js';
import type { Model } from '../model/model.js';
import { type RequestOutcome, traceContextOf } from '../telemetry/tracer.js';
import { type Caller, STRANGER } from './access.js';
import type { Deployment } from './deployment.js';

const NOT_FORWARDED = {};

/**
 * One request on any transport, from its first header to its answer. It holds the deployment that the request
 * began with, so every call has to `end`, which is also the one place that counts and logs a request.
 */
export class Call {
  readonly cancellation = new Cancellation();
  readonly trace: Trace;
  readonly #startedAt: number;
  #caller: Caller = STRANGER;
  #target: { readonly model: string; readonly protocol: string } | undefined;
  #endSpan: ((outcome: RequestOutcome) => void) | undefined;

  constructor(
    readonly deployment: Deployment,
    private readonly env: Environment,
    private readonly header: (name: string) => string | undefined,
  ) {
    const id = header('x-request-id');
    const { traceparent, tracestate } = traceContextOf(header);
    this.trace = {
      requestId: id !== undefined && /^[!-~]{1,128}$/.test(id) ? id : randomUUID(),
      traceparent,
      tracestate,
    };
    this.#startedAt = env.clock.now();
    deployment.enter();
  }

  /** Looks for a valid key. Until one is found, the caller sees no model. */
  identify(): boolean {
    this.#caller = this.deployment.access.identify(this.header) ?? STRANGER;
    return this.#caller !== STRANGER;
  }

  authenticate(): void {
    if (this.identify()) return;
    throw new GatewayError('unauthenticated', 'send a valid API key, as a Bearer token or in x-api-key');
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
    throw new GatewayError('not_found', `no model ${quote(name)}${suggest(name.slice(0, 100), known.slice(0, 50))}`);
  }

  /** Marks this as an inference request. From here on, whatever becomes of it is counted against the model. */
  aimAt(model: Model, protocol: string): void {
    this.#target = { model: model.name, protocol };
    this.#endSpan ??= this.env.tracer?.request(this.trace);
  }

  /** `timeoutMs` is the caller's own limit, where its transport has one. */
  infer(model: Model, unbound: UnboundRequest, timeoutMs = Infinity): Promise<InferResponse> {
    this.#caller.charge();
    const { cancellation, header, trace } = this;
    const deadline = this.#startedAt + timeoutMs;
    return model.service(unbound, {
      cancellation,
      deadline,
      header,
      forwarded: NOT_FORWARDED,
      scope: this.#caller.scope,
      trace,
    });
  }

  /** What the gateway adds to every answer. */
  replyHeaders(): Record<string, string> {
    const { requestId, servedBy, cache, queueMs, backendMs } = this.trace;
    const headers: Record<string, string> = { 'x-request-id': requestId };
    if (!this.#target) return headers;
    if (servedBy !== undefined) headers['x-tensorgate-model'] = encodeURIComponent(servedBy);
    if (cache !== undefined) headers['x-tensorgate-cache'] = cache;
    headers['server-timing'] =
      (queueMs === undefined ? '' : `queue;dur=${rounded(queueMs)}, `) +
      (backendMs === undefined ? '' : `backend;dur=${rounded(backendMs)}, `) +
      `total;dur=${rounded(this.env.clock.now() - this.#startedAt)}`;
    return headers;
  }

  end(status: number, error?: GatewayError): void {
    const { metrics, log, clock } = this.env;
    const { requestId, servedBy, cache, batchRows } = this.trace;
    const target = this.#target;
    const ms = clock.now() - this.#startedAt;
    if (target) {
      metrics.requests.inc({ model: target.model, protocol: target.protocol, code: status });
      metrics.requestSeconds.observe(target, ms / 1000);
      this.#endSpan?.({ ...target, status });
    } else if (error && !error.reply && status !== 502 && status !== 504) {
      metrics.unrouted.inc({ code: status });
    }
    // An error's text may quote a payload, so only its code is logged; of a bug, only where it happened.
    if (error?.code === 'internal') log.error({ requestId, ...target, stack: framesOf(error.cause) }, 'internal error');
    if (this.deployment.settings.log.access && (target || error)) {
      const key = this.#caller.name;
      log.info(
        { requestId, ...target, status, error: error?.code, ms: rounded(ms), servedBy, cache, batchRows, key },
        'request',
      );
    }
    this.deployment.leave();
  }
}

function rounded(ms: number): number {
  return Math.round(ms * 100) / 100;
}

function framesOf(cause: unknown): string[] {
  if (!(cause instanceof Error)) return [];
  const frames = cause.stack?.slice(cause.stack.indexOf(cause.message) + cause.message.length) ?? '';
  return [cause.name, ...frames.split('\n').flatMap((line) => line.trim() || [])];
}
