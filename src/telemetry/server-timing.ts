import type { Trace } from '../core/service.js';
import { hundredths } from '../core/units.js';

/** The value of a reply's Server-Timing header. */
export function serverTiming({ queueMs, backendMs, steps }: Trace, totalMs: number): string {
  return (
    (queueMs === undefined ? '' : `queue;dur=${hundredths(queueMs)}, `) +
    (backendMs === undefined ? '' : `backend;dur=${hundredths(backendMs)}, `) +
    (steps?.map(({ name, ms }) => `step-${name};dur=${hundredths(ms)}, `).join('') ?? '') +
    `total;dur=${hundredths(totalMs)}`
  );
}
