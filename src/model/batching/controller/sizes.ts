import type { Theory } from './theory.js';

/** A part of a call's time that is not worth a caller's notice. */
export const MINOR = 0.04;
/** About what one more call costs the gateway's own thread, which merging saves whatever the backend. */
const OWN_CALL_MS = 0.25;

export interface Demand {
  /** The mean size of a caller. */
  readonly each: number;
  /** All that is queued, in flight or expected back, per slot. */
  readonly share: number;
  /** The largest size whose cost is known. */
  readonly tried: number;
  /** Whether a call of a size beyond that may be made although nobody would have to wait. */
  readonly mayTry: boolean;
  readonly targetLatencyMs: number;
}

export interface Sizes {
  /** For the next call. */
  readonly wanted: number;
  /** A call of this size gains nothing by waiting, so it leaves whether or not it has a slot. */
  readonly full: number;
}

export function sizesFor({ fixedMs, unitMs }: Theory, { each, share, tried, mayTry, targetLatencyMs }: Demand): Sizes {
  // Up to this size, sharing a call costs its callers next to nothing.
  const free = each + (MINOR * (fixedMs + unitMs * each)) / Math.max(unitMs - OWN_CALL_MS / each, 0);
  // At this one, the units cost as much as the call that carries them. Only a backlog is worth much more.
  const even = fixedMs / unitMs;
  const useful = Math.min(Math.max(2 * even, (share - each) / 2), even / MINOR);
  // A caller may sit out one call before its own. Calls that are too small would undo the gain by their queue.
  const onTarget = unitMs > 0 ? Math.max((targetLatencyMs / 2 - fixedMs) / unitMs, 8 * even) : Infinity;
  const full = Math.floor(Math.max(free, Math.min(useful, onTarget)));

  const harmless = Math.min(free, mayTry ? 2 * tried : tried);
  const needed = share > each ? Math.max(share, Math.min(harmless, even)) : harmless;
  const known = tried * (share > 8 * tried ? 4 : 2);
  return { wanted: Math.floor(Math.min(full, needed, known)), full: full <= known ? full : Infinity };
}
