import type { Trace } from '../core/service.js';

/** From '' to '.99'. Printing a double takes several times as long as printing a whole number. */
const HUNDREDTHS = Array.from({ length: 100 }, (_, count) => String(count / 100).slice(1));

function duration(ms: number): string {
  const count = Math.round(100 * ms);
  return Math.floor(count / 100) + HUNDREDTHS[count % 100]!;
}

/** The value of a reply's Server-Timing header. */
export function serverTiming({ queueMs, backendMs, steps }: Trace, totalMs: number): string {
  return (
    (queueMs === undefined ? '' : `queue;dur=${duration(queueMs)}, `) +
    (backendMs === undefined ? '' : `backend;dur=${duration(backendMs)}, `) +
    (steps?.map(({ name, ms }) => `step-${name};dur=${duration(ms)}, `).join('') ?? '') +
    `total;dur=${duration(totalMs)}`
  );
}
