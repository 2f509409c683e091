import { neverFits } from './budget.js';

// Decoders run to their end without a pause and make countless small objects, so they cannot ask an account for each.
// They report to the thread's meter as they go, which may stop them.

/** Gets what has been reported since it was last asked, the latest part of which is not allocated yet. */
export type Meter = (bytes: number) => void;

/** About what a Buffer, a Map or a list costs, however little it holds. */
export const OBJECT_BYTES = 112;
const STEP_BYTES = 4 * 2 ** 20;
const MAX_STRETCH_BYTES = 2 ** 30;

let stretch = 0;
/** A backstop for the main thread, which sees no large requests: a bound on one stretch of work. */
let meter: Meter = (bytes) => {
  if (stretch === 0) {
    queueMicrotask(() => {
      stretch = 0;
    });
  }
  stretch += bytes;
  if (stretch <= MAX_STRETCH_BYTES) return;
  stretch = 0;
  throw neverFits(MAX_STRETCH_BYTES);
};
let reported = 0;

/** Says that about this much is to be allocated. */
export function spend(bytes: number): void {
  reported += bytes;
  if (reported < STEP_BYTES) return;
  const due = reported;
  reported = 0;
  meter(due);
}

/** For work that streams without a pause: what it has reported so far is garbage now. */
export function endStretch(): void {
  stretch = 0;
}

/** Gives the meter that it replaces. */
export function setMeter(own: Meter): Meter {
  const replaced = meter;
  meter = own;
  return replaced;
}
