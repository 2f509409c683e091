import type { Clock } from '../../core/clock.js';
import { GatewayError, toGatewayError } from '../../core/errors.js';
import type { UnboundRequest } from '../../core/inference.js';
import { arrivedStateful } from '../../core/inference.js';
import { commonRows } from '../../core/rows.js';
import type { Service } from '../../core/service.js';
import type { Differences } from '../comparison/differences.js';
import { differencesOf, outputsOf } from '../comparison/differences.js';
import { type Chore, onItsOwn } from './afterwards.js';

export const SHADOW_RESULTS = ['agree', 'disagree', 'error'] as const;
export type ShadowResult = (typeof SHADOW_RESULTS)[number];

/** What came of one copy. It is plain data. */
export type Shadowed = { readonly id: string; readonly rows: number } & (
  | { readonly differences: Differences; readonly ms: readonly [number, number] }
  | { readonly failure: Pick<GatewayError, 'status' | 'message'> }
);

export interface ShadowOptions {
  readonly service: Service<UnboundRequest>;
  readonly sample: number;
  readonly tolerance: number;
  /** Values and error texts, which may quote them, are passed on. */
  readonly showsValues: boolean;
  readonly clock: Clock;
  readonly report: (shadowed: Shadowed) => void;
}

/** Asks another model the same, under that model's own deadline and queue limits, and reports how the two differ. */
export function shadow({ service, sample, tolerance, showsValues, clock, report }: ShadowOptions): Chore {
  return {
    sample,
    run: ({ unbound, caller, outcome, ms }) =>
      onItsOwn(caller, async (context) => {
        if (outcome instanceof GatewayError || (await arrivedStateful(unbound))) return;
        const id = caller.trace.requestId;
        let rows = 1;
        try {
          context.memory.take(unbound.size);
          const ours = outputsOf(outcome);
          rows = commonRows(ours) || 1;
          const startedAt = clock.now();
          const copy = { ...unbound, streams: false, version: undefined, label: undefined };
          const other = await service(copy, context);
          const times = [ms, clock.now() - startedAt] as const;
          const all = differencesOf(ours, outputsOf(other), tolerance);
          report({ id, rows, ms: times, differences: showsValues ? all : { ...all, values: undefined } });
        } catch (error) {
          const { status, code, message } = toGatewayError(error);
          report({ id, rows, failure: { status, message: showsValues ? message : code } });
        }
      }),
  };
}
