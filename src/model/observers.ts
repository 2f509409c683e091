import type { Environment } from '../backends/environment.js';
import type { BoundLayer, Trace } from '../core/service.js';
import { needing } from '../core/service.js';
import { FLAW_TEXT } from './batching/evidence.js';
import { rowCountOf } from './batching/key.js';
import type { BatchObserver } from './batching/runner.js';
import type { CacheResult } from './layers/cache.js';
import { CACHE_RESULTS } from './layers/cache.js';
import type { ShadowResult } from './layers/shadow.js';
import { SHADOW_RESULTS } from './layers/shadow.js';

// What a model's layers report to the metrics, the log and the spans. Each series exists from the start.

export function fallbackCounter(model: string, fallback: string, { metrics }: Environment): () => void {
  const counter = metrics.fallbacks.labels({ model, fallback });
  counter.inc(0);
  return () => counter.inc();
}

export function shadowCounter(model: string, shadow: string, { metrics }: Environment): (result: ShadowResult) => void {
  for (const result of SHADOW_RESULTS) metrics.shadows.inc({ model, shadow, result }, 0);
  return (result) => metrics.shadows.inc({ model, shadow, result });
}

export function cacheCounter(model: string, { metrics }: Environment): (result: CacheResult) => void {
  for (const result of CACHE_RESULTS) metrics.cacheRequests.inc({ model, result }, 0);
  return (result) => metrics.cacheRequests.inc({ model, result });
}

export function batchObserver(model: string, { metrics, log, tracer }: Environment): BatchObserver {
  const batchRows = metrics.batchRows.labels({ model });
  const queueSeconds = metrics.queueSeconds.labels({ model });
  return {
    sending(reason, rows, call, members) {
      metrics.batches.inc({ model, reason });
      batchRows.observe(rows);
      return members.length > 1 ? tracer?.batch(model, rows, call, members) : undefined;
    },
    queued: (ms) => queueSeconds.observe(ms / 1000),
    paused(flaw) {
      metrics.batchPauses.inc({ model, reason: flaw });
      log.warn({ model, reason: flaw }, `such calls now run alone: ${FLAW_TEXT[flaw]}`);
    },
  };
}

export function timed(model: string, { clock, metrics }: Environment): BoundLayer {
  const seconds = metrics.backendSeconds.labels({ model });
  const rows = metrics.backendRows.labels({ model });
  return needing('nothing', (next) => async (request, context) => {
    const startedAt = clock.now();
    // A body that is relayed unparsed counts as one row.
    rows.inc(rowCountOf(request) ?? 1);
    try {
      return await next(request, context);
    } finally {
      context.trace.backendMs = clock.now() - startedAt;
      seconds.observe(context.trace.backendMs / 1000);
    }
  });
}

/** Watches one call of a step, which has the trace `own`. It returns the way to say how that ended. */
export type StepObserver = (rows: number, pipeline: Trace, own: Trace) => (status: number) => void;

export function stepObserver(model: string, step: string, { clock, metrics, tracer }: Environment): StepObserver {
  const seconds = metrics.stepSeconds.labels({ model, step });
  const sent = metrics.stepRows.labels({ model, step });
  sent.inc(0);
  metrics.steps.inc({ model, step, code: 200 }, 0);
  return (rows, pipeline, own) => {
    const startedAt = clock.now();
    const endSpan = tracer?.step(model, step, own);
    sent.inc(rows);
    return (code) => {
      const ms = clock.now() - startedAt;
      metrics.steps.inc({ model, step, code });
      seconds.observe(ms / 1000);
      // A step that was called off has neither failed nor shown how long it takes.
      if (code !== 499) {
        const status = `${code}`;
        metrics.timings.observe({ model, part: `step ${step}`, status }, ms);
        if (own.servedBy !== undefined) metrics.timings.observe({ model: own.servedBy, part: '', status }, ms);
      }
      pipeline.steps?.push({ name: step, ms });
      endSpan?.(code);
    };
  };
}
