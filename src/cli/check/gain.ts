import { mapLimited } from '../../core/concurrency.js';
import type { Sample, Subject } from './subject.js';
import { FULL_BATCH, repeatTo } from './trial.js';

/** Single calls overlap, or a backend with several workers would be made to look slower than it is. */
const IN_FLIGHT = 8;
const REPEATS = 5;
/** A slow model is not measured again after this long. */
const BUDGET_MS = 2_000;

export interface Gain {
  readonly rows: number;
  /** The time for that many rows with a call each. */
  readonly aloneMs: number;
  /** The time for them in one call. */
  readonly togetherMs: number;
  readonly ratio: number;
}

/** The best of a few timings each way, since other load on the machine only ever adds time. */
export async function measureGain(subject: Subject, samples: readonly Sample[]): Promise<Gain> {
  const rows = Math.min(FULL_BATCH, subject.capacity(samples[0]!.request));
  const batch = repeatTo(samples, rows).map(({ row }) => row);
  const stopAt = performance.now() + BUDGET_MS;
  let aloneMs = Infinity;
  let togetherMs = Infinity;
  for (let repeat = 0; repeat < REPEATS && performance.now() < stopAt; repeat++) {
    aloneMs = Math.min(aloneMs, await time(() => mapLimited(batch, IN_FLIGHT, (row) => subject.alone(row))));
    togetherMs = Math.min(togetherMs, await time(() => subject.together(batch)));
  }
  return { rows, aloneMs, togetherMs, ratio: aloneMs / togetherMs };
}

async function time(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}
