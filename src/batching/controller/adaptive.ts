import type { BatchPolicy, Decision, FinishedCall, PolicyLimits, QueueState } from '../policy.js';

/** Sends whatever is waiting as soon as the backend is free. */
export class AdaptivePolicy implements BatchPolicy {
  readonly estimate = { fixedMs: 0, perRowMs: 0, parallelism: 1 };

  constructor(readonly limits: PolicyLimits) {}

  arrived(_now: number, _rows: number): void {}

  decide(state: QueueState): Decision {
    if (state.callsInFlight > 0) return { waitUntil: Infinity };
    return { send: state.rows >= state.maxRows ? 'full' : 'slot_free', rows: state.maxRows };
  }

  started(_now: number, _rows: number): void {}

  finished(_call: FinishedCall): void {}
}
