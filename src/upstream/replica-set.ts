import type { Clock } from '../core/clock.js';
import { GatewayError } from '../core/errors.js';
import { type InferRequest, type InferResponse, isStateful, sequenceOf } from '../core/inference.js';
import type { Replica } from '../core/replica.js';
import type { Context, Service } from '../core/service.js';
import type { Selector, Signature } from '../core/signature.js';
import { cheapest, homeOf, type Peer } from './balancer.js';
import { RetryBudget } from './retry-budget.js';
import type { Roster } from './roster.js';

/** Several replicas that act as one: each call goes to the best, and once to another if that one fails it. */
export class ReplicaSet implements Replica {
  readonly #budget = new RetryBudget();

  constructor(
    private readonly roster: Roster,
    private readonly clock: Clock,
    private readonly onRetry: () => void,
  ) {}

  readonly infer: Service = (request, context) => {
    const { peers } = this.roster;
    const sequence = sequenceOf(request);
    const peer = sequence === undefined ? cheapest(peers, this.clock.now())! : homeOf(peers, sequence);
    this.#budget.earn();
    const first = this.#call(peer, request, context);
    if (peers.length === 1 || isStateful(request)) return first;
    return first.catch((error: unknown) => {
      const other = isRetryable(error) && cheapest(this.roster.peers, this.clock.now(), peer);
      if (!other || context.cancellation.reason || !this.#budget.spend()) throw error;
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
      const other = isRetryable(error) && cheapest(this.roster.peers, this.clock.now(), peer);
      if (!other) throw error;
      return other.replica.describe(model, selector);
    }
  }

  ready(model: string, selector: Selector): Promise<boolean> {
    return this.#any((replica) => replica.ready(model, selector));
  }

  healthy(): Promise<boolean> {
    return this.#any((replica) => replica.healthy());
  }

  close(): Promise<void> {
    return this.roster.close();
  }

  #any(ask: (replica: Replica) => Promise<boolean>): Promise<boolean> {
    const answers = this.roster.peers.map(async ({ replica }) => (await ask(replica)) || Promise.reject());
    return Promise.any(answers).catch(() => false);
  }

  async #call(peer: Peer, request: InferRequest, context: Context): Promise<InferResponse> {
    const { clock } = this;
    const startedAt = clock.now();
    const wasEjected = peer.ejectedUntil !== undefined;
    peer.inFlight++;
    try {
      const response = await peer.replica.infer(request, context);
      const now = clock.now();
      peer.measured(now - startedAt, now);
      peer.succeeded();
      return response;
    } catch (error) {
      // Only the connection, overload and slowness count against a replica. Any other error may be the caller's doing.
      const now = clock.now();
      if (error instanceof GatewayError && error.code === 'deadline') peer.measured(now - startedAt, now);
      if (!isRetryable(error)) throw error;
      if (error.code === 'unreachable') this.roster.failed(peer);
      else peer.refused(now);
      if (!wasEjected || error.code !== 'unreachable') throw error;
      throw new GatewayError('unavailable', 'no replica of the backend is up', { retryable: true, cause: error.cause });
    } finally {
      peer.inFlight--;
    }
  }
}

function isRetryable(error: unknown): error is GatewayError {
  return error instanceof GatewayError && error.retryable;
}
