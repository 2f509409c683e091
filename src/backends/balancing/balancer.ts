import { createHash } from 'node:crypto';
import type { Replica } from '../../core/replica.js';
import { Standing } from './standing.js';

/** Connection failures in a row after which a replica gets no more calls. */
const MAX_FAILURES = 3;
const FIRST_EJECTION_MS = 250;
const LONGEST_EJECTION_MS = 10_000;
/** More than any wait, so that these come last whatever their speed. */
const UNREADY_COST = 1e15;
const EJECTED_COST = 2e15;

/** A replica, and what the balancer knows about it. */
export class Peer {
  /** While it is ejected: when it may be probed. It returns only through a probe. */
  ejectedUntil: number | undefined;
  /** By the backend's name for each model that has been called. */
  readonly standings = new Map<string, Standing>();
  #failures = 0;
  #ejections = 0;

  constructor(
    readonly name: string,
    readonly replica: Replica,
  ) {}

  of(model: string): Standing {
    if (!this.standings.has(model)) this.standings.set(model, new Standing());
    return this.standings.get(model)!;
  }

  /** Any answer shows that it is there. */
  heard(): void {
    this.#failures = 0;
  }

  succeeded(): void {
    this.heard();
    if (this.ejectedUntil === undefined) this.#ejections = 0;
  }

  unreachable(now: number): void {
    if (++this.#failures >= MAX_FAILURES && this.ejectedUntil === undefined) this.eject(now);
  }

  /** Each ejection since the last successful call lasts twice as long as the one before. */
  eject(now: number): void {
    this.ejectedUntil = now + Math.min(FIRST_EJECTION_MS * 2 ** this.#ejections++, LONGEST_EJECTION_MS);
  }

  /** After a probe: back in rotation with a clean slate, but one failure from the next, longer ejection. */
  readmit(): void {
    this.ejectedUntil = undefined;
    for (const standing of this.standings.values()) standing.renew();
  }
}

/**
 * The cheapest peer for a model. With none in rotation, the cheapest of the rest: a chance beats a sure refusal.
 * Being passed over lowers a cost a little, so that equals take turns and one bad measurement does not stand for long.
 */
export function cheapest(peers: readonly Peer[], model: string, now: number, except?: Peer): Peer | undefined {
  if (peers.length === 1) return peers[0] === except ? undefined : peers[0];
  // One that fails has shown no speed of its own, and is taken to be as slow as the slowest.
  const slowestMs = peers.reduce((most, peer) => Math.max(most, peer.of(model).latencyMs(now)), 0);
  let best: Peer | undefined;
  let bestCost = Infinity;
  for (const peer of peers) {
    const standing = peer.of(model);
    const penalty = peer.ejectedUntil !== undefined ? EJECTED_COST : standing.isUnready ? UNREADY_COST : 0;
    const cost = standing.cost(now, slowestMs) / (1 + Math.sqrt(standing.passedOver++) / 4) + penalty;
    if (peer !== except && cost < bestCost) [best, bestCost] = [peer, cost];
  }
  return best;
}

/** The peer that holds a sequence's state. Every gateway process picks the same, whether it is healthy or not. */
export function homeOf(peers: readonly Peer[], sequence: string): Peer {
  const score = ({ name }: Peer) => createHash('sha256').update(`${name} ${sequence}`).digest().readUInt32BE();
  return peers.reduce((best, peer) => (score(peer) > score(best) ? peer : best));
}
