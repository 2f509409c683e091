import type { Clock } from '../core/clock.js';
import type { Budget } from '../core/memory/budget.js';
import type { Context } from '../core/service.js';
import type { Tensor } from '../core/tensor.js';
import type { Log } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { Tracer } from '../telemetry/tracer.js';
import type { Resolver } from './endpoint.js';

/** What outlives every reload, and what a test may replace. */
export interface Environment {
  readonly log: Log;
  readonly metrics: Metrics;
  readonly tracer?: Tracer;
  readonly budget: Budget;
  readonly clock: Clock;
  readonly random: () => number;
  readonly resolve: Resolver;
  /** Runs a model for the local backend `from`, which is in the middle of a run. */
  callModel(from: string, model: string, inputs: readonly Tensor[], context: Context): Promise<readonly Tensor[]>;
}
