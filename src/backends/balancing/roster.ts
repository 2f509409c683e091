import type { Clock } from '../../core/clock.js';
import type { Replica } from '../../core/replica.js';
import { type Endpoint, expand, type Resolver } from '../endpoint.js';
import { Peer } from './balancer.js';

const ANSWER_LASTS_MS = 200;

export interface RosterOptions {
  readonly endpoints: readonly Endpoint[];
  readonly connect: (endpoint: Endpoint) => Replica;
  /** Absent where names are not to be expanded into addresses. */
  readonly resolve?: Resolver;
  readonly intervalMs: number;
  readonly clock: Clock;
  readonly onChange: (peer: Peer, up: boolean) => void;
}

/** Keeps the list of a backend's replicas current: which addresses there are, and which of them are healthy. */
export class Roster {
  /** Never empty. */
  peers: readonly Peer[] = [];
  /** Present until the names have been looked up once. */
  firstLookup: Promise<void> | undefined;
  readonly #addresses: Endpoint[][];
  readonly #timers = new Map<Peer | Roster, () => void>();
  #closed = false;

  constructor(private readonly options: RosterOptions) {
    this.#addresses = options.endpoints.map((endpoint) => [endpoint]);
    this.#update();
    if (options.resolve) this.firstLookup = this.#resolve(options.resolve);
  }

  /** A call could not reach this peer. */
  failed(peer: Peer): void {
    if (peer.ejectedUntil !== undefined) return;
    peer.unreachable(this.options.clock.now());
    if (peer.ejectedUntil === undefined) return;
    this.options.onChange(peer, false);
    this.#scheduleCheck(peer);
    // It may have moved to another address.
    const { resolve } = this.options;
    if (resolve) this.#schedule(this, 0, () => this.#resolve(resolve));
  }

  /** Asks a peer whether it has a model ready, at a bounded rate, and notes the answer. */
  serves(peer: Peer, model: string): Promise<boolean> {
    const standing = peer.of(model);
    const now = this.options.clock.now();
    if (!standing.asked || now - standing.asked.at >= Math.min(ANSWER_LASTS_MS, this.options.intervalMs)) {
      const note = (isReady: boolean): boolean => {
        if (isReady && standing.isUnready) standing.renew();
        standing.isUnready = !isReady;
        return isReady;
      };
      standing.asked = { at: now, isReady: peer.replica.ready(model, {}).then(note, () => note(false)) };
    }
    return standing.asked.isReady;
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const stop of this.#timers.values()) stop();
    await Promise.all(this.peers.map(({ replica }) => replica.close()));
  }

  async #resolve(resolve: Resolver): Promise<void> {
    await Promise.all(
      this.options.endpoints.map(async (endpoint, at) => {
        // While a name does not resolve, its last addresses stand.
        const found = await expand(endpoint, resolve).catch(() => []);
        if (found.length > 0) this.#addresses[at] = found;
      }),
    );
    this.firstLookup = undefined;
    if (this.#closed) return;
    this.#update();
    this.#schedule(this, this.options.intervalMs, () => this.#resolve(resolve));
  }

  #update(): void {
    const wanted = new Map(this.#addresses.flat().map((at) => [at.address + at.url.pathname.replace(/\/$/, ''), at]));
    const before = this.peers;
    this.peers = Array.from(wanted, ([name, endpoint]) => {
      return before.find((peer) => peer.name === name) ?? new Peer(name, this.options.connect(endpoint));
    });
    for (const peer of this.peers) if (!before.includes(peer)) this.#scheduleCheck(peer);
    for (const gone of before.filter((peer) => !this.peers.includes(peer))) {
      this.#timers.get(gone)?.();
      this.#timers.delete(gone);
      void gone.replica.close();
    }
  }

  #scheduleCheck(peer: Peer): void {
    const { clock, intervalMs } = this.options;
    if (!this.peers.includes(peer)) return;
    const delayMs =
      peer.ejectedUntil === undefined ? intervalMs : Math.min(peer.ejectedUntil - clock.now(), intervalMs);
    this.#schedule(peer, delayMs, () => this.#check(peer));
  }

  async #check(peer: Peer): Promise<void> {
    const isWhole = await peer.replica.healthy().catch(() => false);
    // A server with one broken model calls itself unready, and still serves the others.
    const doubted = [...peer.standings].filter(([, { isUnready }]) => isUnready || !isWhole);
    const served = await Promise.all(doubted.map(([model]) => this.serves(peer, model)));
    const up = isWhole || served.includes(true);
    if (this.#closed || !this.peers.includes(peer)) return;
    if (up !== (peer.ejectedUntil === undefined)) this.options.onChange(peer, up);
    if (!up) peer.eject(this.options.clock.now());
    else if (peer.ejectedUntil !== undefined) peer.readmit();
    this.#scheduleCheck(peer);
  }

  #schedule(owner: Peer | Roster, delayMs: number, task: () => Promise<void>): void {
    if (this.#closed) return;
    this.#timers.get(owner)?.();
    this.#timers.set(owner, this.options.clock.after(Math.max(1, delayMs), task, { background: true }));
  }
}
