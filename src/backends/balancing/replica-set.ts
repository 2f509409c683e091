import { LRUCache } from 'lru-cache';
import type { VersionState } from '../../core/catalog.js';
import type { Clock } from '../../core/clock.js';
import { GatewayError } from '../../core/errors.js';
import { type InferRequest, type InferResponse, isStateful, sequenceOf } from '../../core/inference.js';
import type { Replica } from '../../core/replica.js';
import type { Context, Service } from '../../core/service.js';
import type { Selector, Signature } from '../../core/signature.js';
import { cheapest, homeOf, type Peer } from './balancer.js';
import { RetryBudget } from './retry-budget.js';
import type { Roster } from './roster.js';

const MAX_SESSIONS = 50_000;

/** Several replicas that act as one: each call goes to the best, and once to another if that one fails it. */
export class ReplicaSet implements Replica {
  readonly #budget = new RetryBudget();
  /** Where the sessions are whose ids a server made up, since those say nothing of their home. */
  readonly #sessions = new LRUCache<string, Peer>({ max: MAX_SESSIONS });

  constructor(
    private readonly roster: Roster,
    private readonly clock: Clock,
    private readonly onRetry: () => void,
  ) {}

  readonly infer: Service = (request, context) => {
    const { peers, firstLookup } = this.roster;
    const sequence = sequenceOf(request);
    // Until a name's addresses are known, a sequence would begin on any of them.
    if (sequence !== undefined && firstLookup) return firstLookup.then(() => this.infer(request, context));
    const peer = sequence === undefined ? cheapest(peers, this.clock.now())! : this.#homeOf(sequence);
    this.#budget.earn();
    const first = this.#call(peer, request, context);
    if (isStateful(request)) return first;
    return first.catch((error: unknown) => {
      const other = isRetryable(error) && this.#standIn(peer);
      if (!other || context.cancellation.reason || !(wasNeverSent(error) || this.#budget.spend())) throw error;
      this.onRetry();
      return this.#call(other, request, context);
    });
  };

  async describe(model: string, selector: Selector): Promise<Signature> {
    const peer = cheapest(this.roster.peers, this.clock.now())!;
    try {
      return await peer.replica.describe(model, selector);
    } catch (error) {
      if (isRetryable(error)) peer.refused(this.clock.now());
      const other = isRetryable(error) && this.#standIn(peer);
      if (!other) throw error;
      return other.replica.describe(model, selector);
    }
  }

  ready(model: string, selector: Selector): Promise<boolean> {
    return this.#any((replica) => replica.ready(model, selector));
  }

  async versionStates(model: string, selector: Selector): Promise<readonly VersionState[] | undefined> {
    const { replica } = cheapest(this.roster.peers, this.clock.now())!;
    return replica.versionStates?.(model, selector).catch(() => undefined);
  }

  healthy(): Promise<boolean> {
    return this.#any((replica) => replica.healthy());
  }

  close(): Promise<void> {
    return this.roster.close();
  }

  #homeOf(sequence: string): Peer {
    const { peers } = this.roster;
    const known = this.#sessions.get(sequence);
    return known && peers.includes(known) ? known : homeOf(peers, sequence);
  }

  /** An ejected replica stands in only for another, or its failure would hide what a live one had to say. */
  #standIn(peer: Peer): Peer | undefined {
    const other = cheapest(this.roster.peers, this.clock.now(), peer);
    return other?.ejectedUntil === undefined || peer.ejectedUntil !== undefined ? other : undefined;
  }

  #any(ask: (replica: Replica) => Promise<boolean>): Promise<boolean> {
    const answers = this.roster.peers.map(async ({ replica }) => (await ask(replica)) || Promise.reject());
    return Promise.any(answers).catch(() => false);
  }

  async #call(peer: Peer, request: InferRequest, context: Context): Promise<InferResponse> {
    const { clock } = this;
    const startedAt = clock.now();
    const wasEjected = peer.ejectedUntil !== undefined;
    peer.began(startedAt);
    try {
      const response = await peer.replica.infer(request, context);
      const now = clock.now();
      peer.succeeded(now - startedAt, now);
      if (response.session) this.#sessions.set(response.session, peer);
      return response;
    } catch (error) {
      if (!(error instanceof GatewayError)) throw error;
      this.#judge(peer, error, startedAt);
      if (!wasEjected || !error.retryable || error.code !== 'unreachable') throw error;
      throw new GatewayError('unavailable', 'no replica of the backend is up', { retryable: true, cause: error.cause });
    } finally {
      peer.ended();
    }
  }

  /** Only the connection, overload and slowness count against a replica. Any other error may be the caller's doing. */
  #judge(peer: Peer, { code, retryable }: GatewayError, startedAt: number): void {
    const now = this.clock.now();
    if (code === 'deadline' || code === 'cancelled') peer.outlasted(now - startedAt, now);
    else if (!retryable) peer.heard(now);
    else if (code === 'unreachable') this.roster.failed(peer);
    else peer.refused(now);
  }
}

/** Sending such a call elsewhere adds no load, so it needs no budget. */
function wasNeverSent({ cause }: GatewayError): boolean {
  return (cause as NodeJS.ErrnoException | undefined)?.code === 'ECONNREFUSED';
}

function isRetryable(error: unknown): error is GatewayError {
  return error instanceof GatewayError && error.retryable;
}
