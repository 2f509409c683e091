import { LRUCache } from 'lru-cache';
import type { ControlOrder, VersionState } from '../../core/catalog.js';
import type { Clock } from '../../core/clock.js';
import { GatewayError, isVerdict } from '../../core/errors.js';
import { afterStream } from '../../core/message.js';
import type { Parcel, Readiness, Receipt, Replica } from '../../core/replica.js';
import type { Context } from '../../core/service.js';
import type { Selector, Signature } from '../../core/signature.js';
import { cheapest, homeOf, type Peer } from './balancer.js';
import { RetryBudget } from './retry-budget.js';
import type { Roster } from './roster.js';
import type { Standing } from './standing.js';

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

  send(parcel: Parcel, context: Context, timeoutMs: number): Promise<Receipt> {
    const { peers, firstLookup } = this.roster;
    const { model, sequence } = parcel;
    // Until a name's addresses are known, a sequence would begin on any of them.
    if (sequence !== undefined && firstLookup) return firstLookup.then(() => this.send(parcel, context, timeoutMs));
    const peer = sequence === undefined ? cheapest(peers, model, this.clock.now())! : this.#homeOf(sequence);
    this.#budget.earn();
    const first = this.#call(peer, parcel, context, timeoutMs);
    if (parcel.isStateful || peers.length === 1) return first;
    return first.catch(async (error: unknown) => {
      if (!isVerdict(error) || !(error.retryable || (await this.#lacks(peer, model, error)))) throw error;
      // A replica that refused the connection had nothing to say, so any other is worth a try.
      const standIn = (dead?: Peer) => this.#standIn(peer, model, dead, wasNeverSent(error));
      const other = standIn();
      if (!other || context.cancellation.reason || !(wasNeverSent(error) || this.#budget.spend())) throw error;
      this.onRetry();
      return this.#call(other, parcel, context, timeoutMs).catch((again: unknown) => {
        if (!isVerdict(again) || !wasNeverSent(again)) throw again;
        // A stand-in that has just died never had the call, so it neither uses up the retry nor hides the first answer.
        const third = standIn(other);
        return third ? this.#call(third, parcel, context, timeoutMs) : Promise.reject(error);
      });
    });
  }

  /** A replica that lacks the model describes none, so then another is asked. */
  async describe(model: string, selector: Selector): Promise<Signature> {
    const peer = cheapest(this.roster.peers, model, this.clock.now())!;
    const askAnother = () => this.#standIn(peer, model)?.replica.describe(model, selector);
    let signature: Signature;
    try {
      signature = await peer.replica.describe(model, selector);
    } catch (error) {
      if (isVerdict(error) && error.retryable) peer.of(model).refused(this.clock.now());
      return askAnother() ?? Promise.reject(error);
    }
    if (signature.inputs.length > 0 || this.roster.peers.length === 1 || (await this.roster.serves(peer, model)))
      return signature;
    return askAnother()?.catch(() => signature) ?? signature;
  }

  ready(model: string, selector: Selector): Promise<boolean> {
    return this.#any((replica) => replica.ready(model, selector));
  }

  async versionStates(model: string, selector: Selector): Promise<readonly VersionState[] | undefined> {
    const { replica } = cheapest(this.roster.peers, model, this.clock.now())!;
    return replica.versionStates?.(model, selector).catch(() => undefined);
  }

  standings(model: string): Promise<Readiness[]> {
    return Promise.all(
      this.roster.peers.map(async ({ name, replica }) => ({ ...(await replica.standings(model))[0]!, replica: name })),
    );
  }

  /** It goes to every replica, and succeeds only if it does on all. */
  async control(model: string, order: ControlOrder, timeoutMs: number): Promise<void> {
    await this.roster.firstLookup;
    const orders = this.roster.peers.map(({ replica }) => replica.control?.(model, order, timeoutMs));
    await Promise.allSettled(orders);
    await Promise.all(orders);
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

  /** Whether a failure is down to the replica's not having the model. Triton says that with a 400. */
  async #lacks(peer: Peer, model: string, { origin, code }: GatewayError): Promise<boolean> {
    return origin === 'upstream' && (!(await this.roster.serves(peer, model)) || code === 'not_found');
  }

  /** One that is out of rotation stands in only for another, or its failure would hide what a live one had to say. */
  #standIn(peer: Peer, model: string, dead?: Peer, anyWillDo = false): Peer | undefined {
    const isOut = (each: Peer) => each.ejectedUntil !== undefined || each.of(model).isUnready;
    const rest = this.roster.peers.filter((each) => each !== dead);
    const other = cheapest(rest, model, this.clock.now(), peer);
    return other && (anyWillDo || !isOut(other) || peer.ejectedUntil !== undefined) ? other : undefined;
  }

  #any(ask: (replica: Replica) => Promise<boolean>): Promise<boolean> {
    const answers = this.roster.peers.map(async ({ replica }) => (await ask(replica)) || Promise.reject());
    return Promise.any(answers).catch(() => false);
  }

  async #call(peer: Peer, parcel: Parcel, context: Context, timeoutMs: number): Promise<Receipt> {
    const { clock } = this;
    const standing = peer.of(parcel.model);
    const startedAt = clock.now();
    const wasEjected = peer.ejectedUntil !== undefined;
    let stream: Receipt['stream'];
    standing.began(startedAt);
    try {
      const receipt = await peer.replica.send(parcel, context, timeoutMs);
      const now = clock.now();
      stream = receipt.stream;
      peer.succeeded();
      standing.succeeded(now - startedAt, now);
      if (receipt.session) this.#sessions.set(receipt.session, peer);
      return receipt;
    } catch (error) {
      if (!(error instanceof GatewayError)) throw error;
      this.#judge(peer, standing, error, startedAt);
      if (!wasEjected || !error.retryable || error.code !== 'unreachable') throw error;
      throw new GatewayError('unavailable', 'no replica of the backend is up', { retryable: true, cause: error.cause });
    } finally {
      afterStream(stream, () => standing.ended());
    }
  }

  /** Only the connection counts against the replica as a whole. */
  #judge(peer: Peer, standing: Standing, error: GatewayError, startedAt: number): void {
    const { code, retryable, interrupted, origin } = error;
    const now = this.clock.now();
    if (interrupted || code === 'deadline' || code === 'cancelled') standing.outlasted(now - startedAt, now);
    if (retryable) standing.refused(now);
    else if (origin === 'upstream' || code === 'unreachable') standing.failed(now);
    if (retryable && code === 'unreachable') this.roster.failed(peer);
    else if (origin === 'upstream') peer.heard();
  }
}

/** Sending such a call elsewhere adds no load, so it needs no budget. */
function wasNeverSent({ cause }: GatewayError): boolean {
  return (cause as NodeJS.ErrnoException | undefined)?.code === 'ECONNREFUSED';
}
