/**
 * The batcher's state at the moment of a decision. Times are in milliseconds. A size is in whatever a call's cost grows
 * with: each member has one, which is its number of rows or of tokens.
 */
export interface QueueState {
  readonly now: number;
  /** Of those waiting in the group whose turn it is, who could share one backend call. */
  readonly size: number;
  /** Callers waiting in that group. */
  readonly callers: number;
  /** When the oldest of them arrived. */
  readonly oldestArrival: number;
  /** The earliest deadline of its oldest caller. */
  readonly deadline: number;
  /** The most that one call may have for this group. */
  readonly maxSize: number;
  /** Of those waiting in all groups, this one included. */
  readonly queuedSize: number;
  readonly callsInFlight: number;
  readonly sizeInFlight: number;
}

/** Why a batch left when it did. */
export type SendReason = 'idle' | 'full' | 'slot_free' | 'waited' | 'deadline';

export type Decision =
  /** Send whole callers, oldest first, up to `size`; the oldest goes even if it has more. */
  | { readonly send: SendReason; readonly size: number }
  /** Ask again at this time, or sooner if a call arrives or finishes. Infinity waits for one of those. */
  | { readonly waitUntil: number };

export interface FinishedCall {
  readonly startedAt: number;
  readonly finishedAt: number;
  readonly size: number;
  readonly callers: number;
  /** A failed call says nothing about cost. */
  readonly ok: boolean;
}

/** Decides when to send and how much. It has no clock and does no I/O, so it can be simulated. */
export interface BatchPolicy {
  arrived(now: number): void;
  decide(state: QueueState): Decision;
  started(now: number, size: number): void;
  finished(call: FinishedCall): void;
  /** What it currently believes about the backend, for the metrics. */
  readonly estimate: { readonly fixedMs: number; readonly perRowMs: number; readonly parallelism: number };
}

/** The config's bounds on a policy. */
export interface PolicyLimits {
  /** The longest that a caller is held back while a call could be sent. */
  readonly maxWaitMs: number;
  readonly targetLatencyMs?: number;
  readonly maxInFlight: number;
  /** Members are regrouped, so they are better off waiting here than at the backend. */
  readonly regroups?: boolean;
}
