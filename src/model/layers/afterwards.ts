import type { Environment } from '../../backends/environment.js';
import { Cancellation } from '../../core/cancellation.js';
import type { Soon } from '../../core/concurrency.js';
import { GatewayError } from '../../core/errors.js';
import type { InferResponse, UnboundRequest } from '../../core/inference.js';
import { Account } from '../../core/memory/budget.js';
import { newRequestId } from '../../core/request-id.js';
import type { Context, Layer } from '../../core/service.js';

/** A call that is over. */
export interface Finished {
  readonly unbound: UnboundRequest;
  /** Its account is closed. A chore that allocates or calls a model does that `onItsOwn`. */
  readonly caller: Context;
  readonly outcome: InferResponse | GatewayError;
  readonly ms: number;
  /** When it was answered, in ms since 1970. */
  readonly time: number;
}

/** Work on a share of the calls. It must not throw. */
export interface Chore {
  readonly sample: number;
  /** Gives up a sampled call as it starts, when nothing could come of it, and says whether it did. */
  declines?(): boolean;
  run(finished: Finished): Soon<void>;
}

/** Does a chore once a caller has its answer. A call that the chore will not see passes untouched. */
export class Afterwards {
  #due: Finished[] = [];
  /** That of all the calls that are due, which one turn of the event loop has answered. */
  #time = 0;
  readonly #running = new Set<Promise<unknown>>();

  constructor(
    private readonly chore: Chore,
    private readonly env: Pick<Environment, 'clock' | 'random'>,
  ) {}

  readonly layer: Layer<UnboundRequest> = (next) => (unbound, caller) => {
    const { chore, env } = this;
    const isSampled = unbound.operation !== 'relay' && (chore.sample === 1 || env.random() < chore.sample);
    if (!isSampled || chore.declines?.()) return next(unbound, caller);
    const startedAt = env.clock.now();
    const answer = next(unbound, caller);
    answer.then(
      (response) => response.relay?.stream ?? this.#add(unbound, caller, response, startedAt),
      (error: unknown) => error instanceof GatewayError && this.#add(unbound, caller, error, startedAt),
    );
    return answer;
  };

  /** Starts what is due, and gives all that is still under way. */
  readonly start = (): ReadonlySet<Promise<unknown>> => {
    const due = this.#due;
    this.#due = [];
    for (const finished of due) {
      const work = this.chore.run(finished);
      if (!work) continue;
      const running: Promise<unknown> = Promise.allSettled([work]).then(() => this.#running.delete(running));
      this.#running.add(running);
    }
    return this.#running;
  };

  #add(unbound: UnboundRequest, caller: Context, outcome: Finished['outcome'], startedAt: number): void {
    if (this.#due.length === 0) {
      this.#time = Date.now();
      // That is after the promises which write the reply, and before other requests push this one out of the CPU's cache.
      process.nextTick(this.start);
    }
    this.#due.push({ unbound, caller, outcome, ms: this.env.clock.now() - startedAt, time: this.#time });
  }
}

/** Runs a task with the caller's headers and key, but with its own memory and no deadline. */
export async function onItsOwn(caller: Context, task: (context: Context) => Promise<void>): Promise<void> {
  const { header, forwarded, scope } = caller;
  const memory = new Account(caller.memory.budget);
  const trace = { requestId: newRequestId() };
  try {
    await task({ cancellation: new Cancellation(), memory, deadline: Infinity, header, forwarded, scope, trace });
  } finally {
    memory.close();
  }
}
