import type { ServedModel, Tally } from '../../core/catalog.js';
import type { Selector } from '../../core/signature.js';

/** Triton's statistics of a model. All of a backend call counts as `compute_infer`. `as` spells a 64-bit integer. */
export async function statisticsOf<Integer>(model: ServedModel, { version }: Selector, as: (value: bigint) => Integer) {
  if (version !== undefined) await model.signature({ version });
  const totals = await model.statistics();
  const whole = (value: number) => as(BigInt(Math.round(value)));
  const duration = ({ count, ms }: Tally) => ({ count: whole(count), ns: whole(ms * 1e6) });
  const none = duration({ count: totals.backend.count, ms: 0 });
  return {
    name: model.name,
    version: version ?? model.version,
    last_inference: whole(totals.lastAt),
    inference_count: whole(totals.backendRows),
    execution_count: whole(totals.backendCalls),
    inference_stats: {
      success: duration(totals.success),
      fail: duration(totals.fail),
      queue: duration(totals.queue),
      compute_input: none,
      compute_infer: duration(totals.backend),
      compute_output: none,
      cache_hit: duration(totals.hit),
      cache_miss: duration(totals.miss),
    },
  };
}
