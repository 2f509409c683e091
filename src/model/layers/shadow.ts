import { randomUUID } from 'node:crypto';
import { Cancellation } from '../../core/cancellation.js';
import type { Clock } from '../../core/clock.js';
import { arrivedStateful, type InferResponse, type UnboundRequest } from '../../core/inference.js';
import { Account } from '../../core/memory/budget.js';
import type { Context, Layer, Service } from '../../core/service.js';
import { agree } from './agreement.js';

export const SHADOW_RESULTS = ['agree', 'disagree', 'error'] as const;
export type ShadowResult = (typeof SHADOW_RESULTS)[number];

export interface ShadowOptions {
  readonly service: Service<UnboundRequest>;
  readonly sample: number;
  readonly tolerance: number;
  readonly clock: Clock;
  readonly random: () => number;
  readonly onResult: (result: ShadowResult) => void;
}

/** Once a caller has its answer, asks another model the same and reports whether the two agree. */
export function shadow({ service, sample, tolerance, clock, random, onResult }: ShadowOptions): Layer<UnboundRequest> {
  async function compare(unbound: UnboundRequest, context: Context, answer: InferResponse): Promise<void> {
    if (unbound.operation === 'relay' || answer.relay?.stream || (await arrivedStateful(unbound))) return;
    // The copy outlives its caller, under the other model's own deadline and queue limits.
    const own = {
      ...context,
      cancellation: new Cancellation(),
      memory: new Account(context.memory.budget),
      deadline: Infinity,
      trace: { requestId: randomUUID() },
    };
    try {
      own.memory.take(unbound.size);
      const other = await service({ ...unbound, streams: false, version: undefined, label: undefined }, own);
      onResult(agree(answer, other, tolerance) ? 'agree' : 'disagree');
    } finally {
      own.memory.close();
    }
  }

  return (next) => async (unbound, context) => {
    const answer = await next(unbound, context);
    if (random() < sample) clock.after(0, () => compare(unbound, context, answer).catch(() => onResult('error')));
    return answer;
  };
}
