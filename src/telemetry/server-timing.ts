import type { Trace } from '../core/service.js';

/** From '' to '.99'. */
const FRACTIONS = Array.from({ length: 100 }, (_, count) => String(count / 100).slice(1));

/** A time, rounded to two places. Printing it as a double would take several times as long. */
function hundredths(ms: number): string {
  const count = Math.round(100 * ms);
  return Math.floor(count / 100) + FRACTIONS[count % 100]!;
}

/** The value of a reply's Server-Timing header. */
export function serverTiming({ queueMs, backendMs, steps }: Trace, totalMs: number): string {
  return (
    (queueMs === undefined ? '' : `queue;dur=${hundredths(queueMs)}, `) +
    (backendMs === undefined ? '' : `backend;dur=${hundredths(backendMs)}, `) +
    (steps?.map(({ name, ms }) => `step-${name};dur=${hundredths(ms)}, `).join('') ?? '') +
    `total;dur=${hundredths(totalMs)}`
  );
}
