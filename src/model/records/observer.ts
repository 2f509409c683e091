import type { Environment } from '../../backends/environment.js';
import { GatewayError, messageOf } from '../../core/errors.js';

export const DROP_REASONS = ['too_large', 'unreadable', 'backlog', 'failed'] as const;
export type DropReason = (typeof DROP_REASONS)[number];
export type Sink = 'files' | 'events' | 'monitor';

const WARN_EVERY_MS = 60_000;

export interface SinkObserver {
  done(count: number): void;
  drop(reason: DropReason, count?: number, cause?: unknown): void;
}

export function sinkObserver(model: string, sink: Sink, { metrics, log, clock }: Environment): SinkObserver {
  let warnedAt = -Infinity;
  let isFailing = false;
  metrics.recorded.inc({ model, sink }, 0);
  const dropped = new Map(DROP_REASONS.map((reason) => [reason, metrics.dropped.labels({ model, sink, reason })]));
  for (const series of dropped.values()) series.inc(0);
  return {
    done(count) {
      metrics.recorded.inc({ model, sink }, count);
      if (isFailing) log.info({ model, sink }, 'records are being kept again');
      isFailing = false;
    },
    drop(reason, count = 1, cause = undefined) {
      dropped.get(reason)!.inc(count);
      if (cause === undefined || clock.now() - warnedAt < WARN_EVERY_MS) return;
      warnedAt = clock.now();
      isFailing = true;
      // A detector's error may quote its input.
      log.warn(
        { model, sink, cause: cause instanceof GatewayError ? cause.code : messageOf(cause) },
        'records are being dropped',
      );
    },
  };
}
