import type { Sample } from './flights.js';

/** An account of a backend: a call takes `fixedMs + unitMs * size` of one of its workers. */
export interface Theory {
  readonly fixedMs: number;
  readonly unitMs: number;
  readonly workers: number;
  /** Surplus calls slow all the others, as threads under Python's GIL do, and do not wait in line. */
  readonly shares: boolean;
}

/** Stands for any number. */
export const MANY = 512;
const WORKERS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, MANY];
/** What a unit may cost, in fixed costs: nothing, or from a thousandth to 32. */
const RATIOS = [0, ...Array.from({ length: 31 }, (_, at) => 2 ** (at / 2 - 10))];

/** A few calls that happen to agree prove little, so they are weighed together with this much squared error. */
const PRIOR_ERROR = 0.25;
/** One freak call counts as no more than this. */
const WORST_ERROR = 1;
/** The evidence, as a log likelihood, that it takes to change the number of workers. Half of it changes the costs. */
const DOUBT = 3.5;

export function expectedMs(
  { fixedMs, unitMs, workers, shares }: Theory,
  call: Pick<Sample, 'size' | 'ahead' | 'sizeAhead' | 'company'>,
): number {
  const ownMs = fixedMs + unitMs * call.size;
  if (shares) return ownMs * Math.max(1, call.company / workers);
  if (call.ahead < workers) return ownMs;
  return ownMs + ((call.ahead - workers + 1) / workers) * (fixedMs + (unitMs * call.sizeAhead) / call.ahead);
}

/**
 * The theory that explains these calls best. Steady traffic fits many alike, so each change from the present one has
 * to earn its place, and a greater change a little more.
 */
export function bestTheory(samples: readonly Sample[], present: Theory): Theory {
  const presentRatio = present.unitMs / present.fixedMs;
  const price = (a: number, b: number) =>
    Math.abs(a - b) <= 1e-6 * a ? 0 : DOUBT + Math.abs(Math.log2((a + 1e-3) / (b + 1e-3))) / 4;
  const mostAtOnce = Math.max(...samples.map(({ ahead, company }) => Math.max(ahead + 1, company)));
  const fewestAtOnce = Math.min(...samples.map(({ company }) => company));
  const haveSizes = samples.some(({ size }) => size !== samples[0]!.size);
  // Any more workers than were ever needed explain the same. A leap upward would flood the backend if it were wrong.
  const counts = WORKERS.filter(
    (count, at) => count === present.workers || ((WORKERS[at - 1] ?? 0) < mostAtOnce && count <= 4 * present.workers),
  );
  const fit = fitter(samples);
  let best = present;
  let least = Infinity;
  for (const workers of counts) {
    for (const ratio of haveSizes ? RATIOS : [presentRatio]) {
      for (const shares of workers < mostAtOnce ? [false, true] : [present.shares]) {
        const { scale, misfit } = fit({ fixedMs: 1, unitMs: ratio, workers, shares });
        // Where every call had to share, any fewer workers fit as well. The fewest are then the quickest way out.
        const forWorkers =
          shares && haveSizes && ratio < 0.1 && workers < fewestAtOnce
            ? Math.min(DOUBT, price(workers, present.workers))
            : price(workers, present.workers);
        const score = misfit + forWorkers + price(ratio, presentRatio) / 2;
        if (score < least - 1e-6) [best, least] = [{ fixedMs: scale, unitMs: scale * ratio, workers, shares }, score];
      }
    }
  }
  return best;
}

/** For a theory, gives the factor that suits it to these calls, and the negative log likelihood of what is left. */
function fitter(samples: readonly Sample[]): (theory: Theory) => { scale: number; misfit: number } {
  const { length } = samples;
  // A call in a crowd shows the others' costs, and the gateway's, more than its own.
  const raw = samples.map(({ company }) => 1 / (1 + Math.log2(company) / 3));
  const total = raw.reduce((sum, weight) => sum + weight, 0);
  const weights = Float64Array.from(raw, (weight) => weight / total);
  const errors = new Float64Array(length);
  return (theory) => {
    let [mean, squares] = [0, 0];
    for (let at = 0; at < length; at++) {
      errors[at] = Math.log(samples[at]!.latencyMs / expectedMs(theory, samples[at]!));
      mean += weights[at]! * errors[at]!;
    }
    for (let at = 0; at < length; at++) squares += weights[at]! * Math.min((errors[at]! - mean) ** 2, WORST_ERROR ** 2);
    return { scale: Math.exp(mean), misfit: (length / 2) * Math.log(length * squares + PRIOR_ERROR) };
  };
}
