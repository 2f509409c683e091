import { createHash } from 'node:crypto';
import type { Replica } from '../../core/replica.js';

/** Connection failures in a row after which a replica gets no more calls. */
const MAX_FAILURES = 3;
const FIRST_EJECTION_MS = 250;
const LONGEST_EJECTION_MS = 10_000;
/** A measured latency fades over about this long, so a replica that was slow is tried again. */
const FADE_MS = 5_000;
/** A refusal is quick. It is counted as at least this slow, or the replica that fails fastest would win all calls. */
const REFUSAL_MS = 1_000;
const SLOWEST_MS = 600_000;

/** A replica, and what the balancer knows about it. */
export class Peer {
  /** While it is ejected: when it may be probed. It returns only through a probe. */
  ejectedUntil: number | undefined;
  #inFlight = 0;
  /** Since when it has had calls and answered none. */
  #silentSince = 0;
  #latencyMs = 0;
  #measuredAt = 0;
  #failures = 0;
  #ejections = 0;

  constructor(
    readonly name: string,
    readonly replica: Replica,
  ) {}

  /**
   * The expected wait for one more call. Silence counts as latency, or a replica that hangs would keep its good name.
   * The constant makes the load decide among replicas not yet measured.
   */
  cost(now: number): number {
    const silentMs = this.#inFlight > 0 ? now - this.#silentSince : 0;
    return (Math.max(this.#faded(now), silentMs) + 0.1) * (this.#inFlight + 1);
  }

  began(now: number): void {
    if (this.#inFlight++ === 0) this.#silentSince = now;
  }

  ended(): void {
    this.#inFlight--;
  }

  /** It answered with an error that may be the caller's doing, which says only that it is there. */
  heard(now: number): void {
    this.#silentSince = now;
    this.#failures = 0;
  }

  succeeded(latencyMs: number, now: number): void {
    this.heard(now);
    this.#measured(latencyMs, now);
    if (this.ejectedUntil === undefined) this.#ejections = 0;
  }

  /** A call was given up. Its answer would have taken longer, so a short wait proves nothing. */
  outlasted(waitedMs: number, now: number): void {
    if (waitedMs > this.#faded(now)) this.#measured(waitedMs, now);
  }

  refused(now: number): void {
    this.#measured(Math.min(Math.max(REFUSAL_MS, 2 * this.#faded(now)), SLOWEST_MS), now);
  }

  unreachable(now: number): void {
    this.refused(now);
    if (++this.#failures >= MAX_FAILURES && this.ejectedUntil === undefined) this.eject(now);
  }

  /** Each ejection since the last successful call lasts twice as long as the one before. */
  eject(now: number): void {
    this.ejectedUntil = now + Math.min(FIRST_EJECTION_MS * 2 ** this.#ejections++, LONGEST_EJECTION_MS);
  }

  /** After a probe: back in rotation with a clean slate, but one failure from the next, longer ejection. */
  readmit(): void {
    this.ejectedUntil = undefined;
    this.#latencyMs = 0;
  }

  #measured(latencyMs: number, now: number): void {
    const before = this.#faded(now);
    this.#latencyMs = before === 0 ? latencyMs : before + 0.2 * (latencyMs - before);
    this.#measuredAt = now;
  }

  #faded(now: number): number {
    return this.#latencyMs * Math.exp((this.#measuredAt - now) / FADE_MS);
  }
}

/** The cheapest peer that is in rotation. With none, the cheapest of the ejected: a chance beats a sure refusal. */
export function cheapest(peers: readonly Peer[], now: number, except?: Peer): Peer | undefined {
  if (peers.length === 1) return peers[0] === except ? undefined : peers[0];
  let best: Peer | undefined;
  let bestCost = Infinity;
  for (const peer of peers) {
    const cost = peer.cost(now) + (peer.ejectedUntil === undefined ? 0 : 1e12);
    if (peer !== except && cost < bestCost) [best, bestCost] = [peer, cost];
  }
  return best;
}

/** The peer that holds a sequence's state. Every gateway process picks the same, whether it is healthy or not. */
export function homeOf(peers: readonly Peer[], sequence: string): Peer {
  const score = ({ name }: Peer) => createHash('sha256').update(`${name} ${sequence}`).digest().readUInt32BE();
  return peers.reduce((best, peer) => (score(peer) > score(best) ? peer : best));
}
