import type { PolicyLimits } from '../policy.js';
import { type Cost, latencyMs } from './fit.js';
import type { Probe } from './search.js';

/** How to divide the present load. */
export interface Plan {
  /** Calls to keep in flight. */
  readonly slots: number;
  /** Rows worth waiting for, if they are on their way. */
  readonly share: number;
  /** Rows past which a call would take work from the others. */
  readonly limit: number;
  /** Whether answered callers come back soon enough to wait for. */
  readonly gather: boolean;
}

/** What is known of the callers. */
export interface Traffic {
  /** How long the callers of one reply take to come back. */
  readonly lagMs: number;
  /** The mean time between arrivals. */
  readonly gapMs: number;
}

/** A part of a call's cost under this fraction is not worth optimising. */
const MINOR = 0.1;
/** Longer calls are split where that is nearly free: their first rows leave sooner, and learning goes by calls. */
const LONG_CALL_MS = 20;
/** They are not split below this, since a fixed cost mistaken for a cost per row would then never show. */
const SMALL_CALL_ROWS = 8;
/** With arrivals this close the gateway's own thread is the scarce thing, and can spare one call a millisecond. */
const BUSY_GAP_MS = 0.08;

/** `load` is the rows that are queued, in flight or expected back. */
export function plan(cost: Cost, load: number, traffic: Traffic, probe: Probe | undefined, limits: PolicyLimits): Plan {
  const { fixedMs } = cost;
  const { lagMs } = traffic;
  const workers = Math.min(cost.parallelism, limits.maxInFlight);
  const mostSlots = Math.min(affordableSlots(cost, load, traffic.gapMs), limits.maxInFlight);
  const mostRows = usefulRows(cost, limits.targetLatencyMs);
  // Waiting saves a fixed cost, which has to be worth more than the wait, and than a tick of the timer.
  const gather = lagMs < 0.75 * fixedMs && fixedMs >= 1;

  if (probe === 'single') return { slots: 1, share: 1, limit: 1, gather };
  if (probe) {
    const slots = Math.min(probe === 'wider' ? 2 * workers : Math.ceil(workers / 2), mostSlots);
    // One row cannot be halved, and a probe needs some other size.
    const usual = Math.min(load / workers, mostRows);
    const share = mostRows < 2 ? Math.min(2, Math.ceil(load / workers)) : Math.ceil(usual / 2);
    return { slots, share, limit: share, gather };
  }

  const callMs = latencyMs(cost, load / workers);
  // Where calls are nearly free, spare ones cost nothing and cover an estimate of the workers that is too low.
  const slots = Math.min(fixedMs < MINOR * callMs ? Math.round(1.4 * workers) : workers, mostSlots);
  // Idling until a batch's callers return is cheaper than a further call only if they are quick. Otherwise
  // further batches keep the workers busy meanwhile.
  const spare = gather && lagMs * slots < 2.5 * fixedMs ? 0 : Math.max(1, slots * Math.min(1, lagMs / callMs));
  const share = Math.ceil(load / (slots + spare));
  const even = breakEvenRows(cost);
  const limit = Math.max(share, Math.min(load / slots, even), MINOR * even);
  return { slots, share, limit: Math.ceil(Math.min(limit, mostRows)), gather };
}

/** The rows that cost as much as the call that carries them. */
function breakEvenRows({ fixedMs, perRowMs }: Cost): number {
  return perRowMs > 0 ? fixedMs / perRowMs : Infinity;
}

/** The size past which a call only gets slower. It is never an inefficient one, or the queue would undo the gain. */
function usefulRows(cost: Cost, targetLatencyMs = Infinity): number {
  const efficient = breakEvenRows(cost) / MINOR;
  const rowsIn = (ms: number): number => Math.floor((ms - cost.fixedMs) / cost.perRowMs);
  if (efficient === Infinity) return Infinity;
  // A caller may sit out one call before its own.
  const onTarget = Math.max(efficient, rowsIn(targetLatencyMs / 2));
  return Math.max(1, Math.min(onTarget, Math.max(3 * efficient, rowsIn(LONG_CALL_MS), SMALL_CALL_ROWS)));
}

/** The most slots whose calls, of `load / slots` rows each, come no faster than the gateway can spare CPU for. */
function affordableSlots({ fixedMs, perRowMs }: Cost, load: number, gapMs: number): number {
  const spacingMs = (BUSY_GAP_MS / Math.max(gapMs, BUSY_GAP_MS / 2)) ** 2;
  const slots = (fixedMs + Math.sqrt(fixedMs ** 2 + 4 * spacingMs * perRowMs * load)) / (2 * spacingMs);
  return Math.max(1, Math.floor(slots));
}
