import { randomUUID } from 'node:crypto';
import { Cancellation } from '../../core/cancellation.js';
import type { Clock } from '../../core/clock.js';
import { mapLimited } from '../../core/concurrency.js';
import { type ErrorCode, type GatewayError, toGatewayError } from '../../core/errors.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import { Account } from '../../core/memory/budget.js';
import type { Context, Service, Trace } from '../../core/service.js';
import type { Flaw } from './evidence.js';
import type { Group } from './group.js';
import type { Member } from './member.js';
import { mergeRequests, rowsIn, sliceResponse } from './merge.js';
import type { Packing } from './packing.js';
import type { BatchPolicy, SendReason } from './policy.js';

export type CallReason = SendReason | 'probe' | 'bisect' | 'rerun' | 'drain';

export interface BatchObserver {
  /** A call is about to leave. For a shared call it may add trace context, and return a way to end its span. */
  sending(reason: CallReason, rows: number, call: Trace, members: readonly Trace[]): (() => void) | undefined;
  queued(ms: number): void;
  paused(flaw: Flaw): void;
}

const PAUSE_MS = 60_000;

/** These are what a backend that is down gives too, and then halving a batch would only storm it. */
const SIGNS_OF_OUTAGE: ReadonlySet<ErrorCode> = new Set([
  'unavailable',
  'unreachable',
  'deadline',
  'not_found',
  'unauthenticated',
  'forbidden',
]);
/** Members that must fail alone, with no success between, before the rest are taken to be lost: at first, and per batch. */
const PROOF_OF_OUTAGE = 16;
const PROOF_PER_BATCH = 2;
/** How many of a flawed batch's members are run again at once. */
const RERUN_WIDTH = 8;

const SHARED_FAILURES: Partial<Record<ErrorCode, string>> = {
  unavailable: 'the backend is overloaded or not ready',
  unreachable: 'the backend could not be reached',
  deadline: 'the backend timed out',
  not_found: 'the backend has no such model or version',
};

/** Runs one batch to its end, so that each member gets what it would have got alone. */
export class Runner {
  #successes = 0;
  #loneFailures = 0;
  constructor(
    private readonly next: Service,
    private readonly policy: BatchPolicy,
    private readonly observer: BatchObserver,
    private readonly clock: Clock,
    private readonly packing: Packing,
  ) {}

  /** Says whether all who still wanted an answer got one. It never rejects: every outcome goes to the members. */
  async run(group: Group, batch: readonly Member[], reason: CallReason): Promise<boolean> {
    const members = batch.filter(({ context }) => !context.cancellation.reason);
    try {
      if (members.length > 1) return await this.#together(group, members, reason);
      if (members.length === 1) await this.#alone(group, members[0]!, reason);
      return true;
    } catch (caught) {
      const error = toGatewayError(caught);
      for (const member of members) member.reject(error);
      return false;
    }
  }

  async #alone(group: Group, member: Member, reason: CallReason): Promise<void> {
    const { request, context, rows } = member;
    const response = await this.#call(request, context, [member], rows, reason);
    group.ceiling.succeeded(rows);
    const isPaused = this.clock.now() < group.pausedUntil;
    const flaw = isPaused ? undefined : group.evidence.learn(rowsIn(response, request), request.signature, rows);
    if (flaw) this.#pause(group, flaw);
    member.resolve(response);
  }

  async #together(group: Group, members: readonly Member[], reason: CallReason): Promise<boolean> {
    const context = sharedContext(members);
    const rows = members.reduce((sum, member) => sum + member.rows, 0);
    const bytes = members.reduce((sum, member) => sum + member.bytes, 0);
    const successes = this.#successes;
    let request: InferRequest;
    let response: InferResponse;
    try {
      context.memory.take(bytes);
      request = mergeRequests(
        members.map((member) => member.request),
        context.trace.requestId,
      );
      response = await this.#call(request, context, members, rows, reason);
    } catch (caught) {
      context.memory.close();
      const wasNobodysFault = await this.#recover(group, members, toGatewayError(caught), successes);
      const { reason } = context.cancellation;
      if (reason?.code === 'deadline') group.ceiling.timedOut(rows);
      else if (wasNobodysFault && !reason) group.ceiling.refused(rows);
      return wasNobodysFault;
    }
    context.memory.close();
    group.ceiling.succeeded(rows);

    const flaw = group.evidence.judge(response, request, rows);
    if (flaw) {
      if (flaw !== 'unproven') this.#pause(group, flaw);
      return !(await mapLimited(members, RERUN_WIDTH, (member) => this.run(group, [member], 'rerun'))).includes(false);
    }
    let start = 0;
    for (const member of members) {
      member.context.trace.backendMs = context.trace.backendMs;
      member.context.trace.steps = context.trace.steps;
      const own = sliceResponse(response, request.signature, start, start + member.rows);
      // A server counts the tokens of a whole call, so without its tokenizer a share is all that can be had.
      member.resolve(response.tokens ? { tokens: Math.ceil((response.tokens * member.bytes) / bytes), ...own } : own);
      start += member.rows;
    }
    return true;
  }

  /** Halves a failed batch until only the guilty fail, once a success since `successes` shows that the backend is there. */
  async #recover(group: Group, members: readonly Member[], error: GatewayError, successes: number): Promise<boolean> {
    const rest = members.filter(({ context }) => !context.cancellation.reason);
    let failures = 0;
    while (SIGNS_OF_OUTAGE.has(error.code) && this.#successes === successes && rest.length > 0) {
      if (failures >= PROOF_PER_BATCH && this.#loneFailures >= PROOF_OF_OUTAGE) throw withoutQuotes(error);
      if (await this.run(group, rest.splice(0, 1), 'bisect')) continue;
      failures++;
      this.#loneFailures++;
    }
    const half = Math.ceil(rest.length / 2);
    const halves = [rest.slice(0, half), rest.slice(half)].map((part) => this.run(group, part, 'bisect'));
    return !(await Promise.all(halves)).includes(false) && failures === 0;
  }

  async #call(request: InferRequest, context: Context, members: readonly Member[], rows: number, reason: CallReason) {
    const traces = members.map((member) => member.context.trace);
    for (const trace of traces) trace.batchRows = rows;
    const endSpan = this.observer.sending(reason, rows, context.trace, traces);
    const startedAt = this.clock.now();
    const size = this.packing.sizeOfCall(members);
    this.policy.started(startedAt, size);
    let ok = false;
    try {
      const response = await this.next(request, context);
      ok = true;
      this.#successes++;
      this.#loneFailures = 0;
      return response;
    } finally {
      this.policy.finished({ startedAt, finishedAt: this.clock.now(), size, callers: members.length, ok });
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
  const { forwarded, memory } = members[0]!.context;
  return {
    cancellation,
    memory: new Account(memory.budget),
    deadline,
    forwarded,
    header: () => undefined,
    scope: '',
    trace: { requestId: randomUUID() },
  };
}

/** Backends quote their input, and here that is everybody's. */
function withoutQuotes(error: GatewayError): GatewayError {
  return error.origin === 'upstream'
    ? error.with(SHARED_FAILURES[error.code] ?? 'the backend refused the call')
    : error;
}
