import { randomUUID } from 'node:crypto';
import { Cancellation } from '../../core/cancellation.js';
import type { Clock } from '../../core/clock.js';
import { arrivedStateful, type Incoming, type InferResponse } from '../../core/inference.js';
import type { Context, Layer, Service } from '../../core/service.js';
import { agree } from './agreement.js';

export const SHADOW_RESULTS = ['agree', 'disagree', 'error'] as const;
export type ShadowResult = (typeof SHADOW_RESULTS)[number];

export interface ShadowOptions {
  readonly service: Service<Incoming>;
  readonly sample: number;
  readonly tolerance: number;
  readonly clock: Clock;
  readonly random: () => number;
  readonly onResult: (result: ShadowResult) => void;
}

/** Once a caller has its answer, asks another model the same and reports whether the two agree. */
export function shadow({ service, sample, tolerance, clock, random, onResult }: ShadowOptions): Layer<Incoming> {
  async function compare(incoming: Incoming, context: Context, answer: InferResponse): Promise<void> {
    if (await arrivedStateful(incoming)) return;
    // The copy outlives its caller, under the other model's own deadline and queue limits.
    const own = {
      ...context,
      cancellation: new Cancellation(),
      deadline: Infinity,
      trace: { requestId: randomUUID() },
    };
    const other = await service({ ...incoming, version: undefined, label: undefined }, own);
    onResult(agree(answer, other, tolerance) ? 'agree' : 'disagree');
  }

  return (next) => async (incoming, context) => {
    const answer = await next(incoming, context);
    if (random() < sample) clock.after(0, () => compare(incoming, context, answer).catch(() => onResult('error')));
    return answer;
  };
}
