import { randomUUID } from 'node:crypto';
import { Cancellation } from '../../core/cancellation.js';
import type { Clock } from '../../core/clock.js';
import { mapLimited } from '../../core/concurrency.js';
import { type ErrorCode, type GatewayError, toGatewayError } from '../../core/errors.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import type { Context, Service, Trace } from '../../core/service.js';
import type { Flaw } from './evidence.js';
import type { Group, Member } from './group.js';
import { mergeRequests, rowsIn, sliceResponse } from './merge.js';
import type { BatchPolicy, SendReason } from './policy.js';

export type CallReason = SendReason | 'probe' | 'bisect' | 'rerun' | 'drain';

export interface BatchObserver {
  /** A call is about to leave. For a shared call it may add trace context, and return a way to end its span. */
  sending(reason: CallReason, rows: number, call: Trace, members: readonly Trace[]): (() => void) | undefined;
  queued(ms: number): void;
  paused(flaw: Flaw): void;
}

const PAUSE_MS = 60_000;

/** Failures that one member's input may have caused. The others would only recur, and at a greater load. */
const BISECTED: ReadonlySet<ErrorCode> = new Set([
  'bad_request',
  'too_large',
  'unsupported_media',
  'not_implemented',
  'model_failed',
  'bad_reply',
  'internal',
]);

const SHARED_FAILURES: Partial<Record<ErrorCode, string>> = {
  unavailable: 'the backend is overloaded or not ready',
  unreachable: 'the backend could not be reached',
  deadline: 'the backend timed out',
  not_found: 'the backend has no such model or version',
};

/** Runs one batch to its end, so that each member gets what it would have got alone. */
export class Runner {
  constructor(
    private readonly next: Service,
    private readonly policy: BatchPolicy,
    private readonly observer: BatchObserver,
    private readonly clock: Clock,
    /** How many of a failed batch's smaller calls are under way at once. */
    private readonly width: number,
  ) {}

  /** Never rejects: every outcome goes to the members. */
  async run(group: Group, batch: readonly Member[], reason: CallReason): Promise<void> {
    const members = batch.filter(({ context }) => !context.cancellation.reason);
    try {
      if (members.length === 1) await this.#alone(group, members[0]!, reason);
      else if (members.length > 1) await this.#together(group, members, reason);
    } catch (caught) {
      const error = toGatewayError(caught);
      for (const member of members) member.reject(error);
    }
  }

  async #alone(group: Group, member: Member, reason: CallReason): Promise<void> {
    const { request, context, rows } = member;
    const response = await this.#call(request, context, [member], rows, reason);
    const isPaused = this.clock.now() < group.pausedUntil;
    const flaw = isPaused ? undefined : group.evidence.learn(rowsIn(response, request), request.signature, rows);
    if (flaw) this.#pause(group, flaw);
    member.resolve(response);
  }

  async #together(group: Group, members: readonly Member[], reason: CallReason): Promise<void> {
    const context = sharedContext(members);
    const rows = members.reduce((sum, member) => sum + member.rows, 0);
    const request = mergeRequests(
      members.map((member) => member.request),
      context.trace.requestId,
    );
    let response: InferResponse;
    try {
      response = await this.#call(request, context, members, rows, reason);
    } catch (caught) {
      const error = toGatewayError(caught);
      if (!BISECTED.has(error.code)) throw withoutQuotes(error);
      const half = Math.ceil(members.length / 2);
      await mapLimited([members.slice(0, half), members.slice(half)], this.width, (part) =>
        this.run(group, part, 'bisect'),
      );
      return;
    }
    const flaw = group.evidence.judge(response, request, rows);
    if (flaw) {
      if (flaw !== 'unproven') this.#pause(group, flaw);
      await mapLimited(members, this.width, (member) => this.run(group, [member], 'rerun'));
      return;
    }
    let start = 0;
    for (const member of members) {
      member.context.trace.backendMs = context.trace.backendMs;
      member.resolve(sliceResponse(response, request.signature, start, start + member.rows));
      start += member.rows;
    }
  }

  async #call(request: InferRequest, context: Context, members: readonly Member[], rows: number, reason: CallReason) {
    const traces = members.map((member) => member.context.trace);
    for (const trace of traces) trace.batchRows = rows;
    const endSpan = this.observer.sending(reason, rows, context.trace, traces);
    const startedAt = this.clock.now();
    this.policy.started(startedAt, rows);
    let ok = false;
    try {
      const response = await this.next(request, context);
      ok = true;
      return response;
    } finally {
      this.policy.finished({ startedAt, finishedAt: this.clock.now(), rows, callers: members.length, ok });
      endSpan?.();
    }
  }

  #pause(group: Group, flaw: Flaw): void {
    const now = this.clock.now();
    if (now >= group.pausedUntil) this.observer.paused(flaw);
    // One mismatch disproves rows for good: after a pause, lengths might match again by chance.
    group.pause(flaw === 'rows_mismatch' ? Infinity : now + PAUSE_MS);
  }
}

/** A shared call has an id of its own, and lasts as long as anybody still wants it. */
function sharedContext(members: readonly Member[]): Context {
  const cancellation = new Cancellation();
  let waiting = members.length;
  let deadline = 0;
  const leave = (reason: GatewayError): void => {
    if (--waiting === 0) cancellation.cancel(reason);
  };
  for (const { context } of members) {
    context.cancellation.onCancel(leave);
    deadline = Math.max(deadline, context.deadline);
  }
  const { forwarded } = members[0]!.context;
  return { cancellation, deadline, forwarded, header: () => undefined, scope: '', trace: { requestId: randomUUID() } };
}

/** Backends quote their input, and here that is everybody's. */
function withoutQuotes(error: GatewayError): GatewayError {
  return error.origin === 'upstream'
    ? error.with(SHARED_FAILURES[error.code] ?? 'the backend refused the call')
    : error;
}
