import { createHash } from 'node:crypto';
import type { Replica } from '../core/replica.js';

/** Connection failures in a row after which a replica gets no more calls. */
const MAX_FAILURES = 3;
const FIRST_EJECTION_MS = 250;
const LONGEST_EJECTION_MS = 10_000;
/** A measured latency fades over about this long, so a replica that was slow is tried again. */
const FADE_MS = 5_000;
/** A refusal is quick. It is counted as at least this slow, or the replica that fails fastest would win all calls. */
const REFUSAL_MS = 1_000;

/** A replica, and what the balancer knows about it. */
export class Peer {
  inFlight = 0;
  /** While it is ejected: when it may be probed. It returns only through a probe or a successful call. */
  ejectedUntil: number | undefined;
  #latencyMs = 0;
  #measuredAt = 0;
  #failures = 0;
  #ejections = 0;

  constructor(
    readonly name: string,
    readonly replica: Replica,
  ) {}

  /** The expected wait for one more call. The constant makes the load decide among replicas not yet measured. */
  cost(now: number): number {
    return (this.#faded(now) + 0.1) * (this.inFlight + 1);
  }

  measured(latencyMs: number, now: number): void {
    const before = this.#faded(now);
    this.#latencyMs = before === 0 ? latencyMs : before + 0.2 * (latencyMs - before);
    this.#measuredAt = now;
  }

  succeeded(): void {
    this.#failures = 0;
    this.#ejections = 0;
    this.ejectedUntil = undefined;
  }

  refused(now: number): void {
    this.measured(Math.max(REFUSAL_MS, this.#latencyMs), now);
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
