import type { Environment } from '../../backends/environment.js';
import { Cancellation } from '../../core/cancellation.js';
import { GatewayError } from '../../core/errors.js';
import type { InferResponse, UnboundRequest } from '../../core/inference.js';
import { Account } from '../../core/memory/budget.js';
import type { Context, Layer, Trace } from '../../core/service.js';

/** A call that is over. */
export interface Finished {
  readonly unbound: UnboundRequest;
  /** A context of its own, since the caller's has ended. */
  readonly context: Context;
  /** The caller's. */
  readonly trace: Trace;
  readonly outcome: InferResponse | GatewayError;
  readonly ms: number;
}

/** Work on a share of the calls. It must not reject. */
export interface Chore {
  readonly sample: number;
  run(finished: Finished): Promise<void>;
}

/** Does its chores once a caller has its answer, so that they cost that caller nothing. `pending` has those under way. */
export function afterwards(
  chores: readonly Chore[],
  pending: Set<Promise<unknown>>,
  { clock, random }: Pick<Environment, 'clock' | 'random'>,
): Layer<UnboundRequest> {
  function begin(unbound: UnboundRequest, caller: Context, outcome: Finished['outcome'], startedAt: number): void {
    const due = chores.filter(({ sample }) => random() < sample);
    if (due.length === 0 || unbound.operation === 'relay') return;
    const ms = clock.now() - startedAt;
    const { header, forwarded, scope, trace } = caller;
    const memory = new Account(caller.memory.budget);
    const own = { requestId: trace.requestId };
    const context = {
      cancellation: new Cancellation(),
      memory,
      deadline: Infinity,
      header,
      forwarded,
      scope,
      trace: own,
    };
    const work = new Promise<void>((resolve) => clock.after(0, resolve)).then(async () => {
      await Promise.allSettled(due.map((chore) => chore.run({ unbound, context, trace, outcome, ms })));
      memory.close();
      pending.delete(work);
    });
    pending.add(work);
  }

  return (next) => async (unbound, context) => {
    const startedAt = clock.now();
    try {
      const answer = await next(unbound, context);
      if (!answer.relay?.stream) begin(unbound, context, answer, startedAt);
      return answer;
    } catch (error) {
      if (error instanceof GatewayError) begin(unbound, context, error, startedAt);
      throw error;
    }
  };
}
