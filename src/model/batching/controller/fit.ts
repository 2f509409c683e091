/** The mean of recent calls of about one size at about one concurrency. */
export interface Cell {
  weight: number;
  rows: number;
  concurrency: number;
  latencyMs: number;
}

/** A backend as `latency = (fixedMs + perRowMs * rows) * max(1, concurrency / parallelism)`. */
export interface Cost {
  readonly fixedMs: number;
  readonly perRowMs: number;
  readonly parallelism: number;
}

/** Sizes whose relative spread is under this cannot tell the fixed cost from the cost per row. */
const MIN_SIZE_SPREAD = 0.1;
/** How much better another parallelism has to fit: a little more than noise alone would give it. */
const EVIDENCE = 0.12;
/** Larger log errors count as this, so that one freak call cannot decide the fit. */
const WORST_ERROR = 0.7;

export function latencyMs(cost: Cost, rows: number, concurrency = 1): number {
  return (cost.fixedMs + cost.perRowMs * rows) * Math.max(1, concurrency / cost.parallelism);
}

/** Least squares on relative error, at the parallelism of `prior`, whose proportions stand in for missing sizes. */
export function fitCosts(cells: readonly Cell[], prior: Cost): Cost {
  const { parallelism } = prior;
  let [sum, sumX, sumY, sumXX, sumXY] = [0, 0, 0, 0, 0];
  for (const cell of cells) {
    const aloneMs = cell.latencyMs / Math.max(1, cell.concurrency / parallelism);
    // A call that queued shows the size of those ahead of it more than its own, so it counts for less.
    const weight = (cell.weight / cell.latencyMs ** 2) * (aloneMs / cell.latencyMs) ** 2;
    sum += weight;
    sumX += weight * cell.rows;
    sumY += weight * aloneMs;
    sumXX += weight * cell.rows ** 2;
    sumXY += weight * cell.rows * aloneMs;
  }
  const rows = sumX / sum;
  const meanMs = sumY / sum;
  const variance = sumXX / sum - rows ** 2;
  // Calls of one row are taken as all fixed cost: batches then form, and show the truth. The other guess never would.
  const guess = rows < 1.5 || prior.perRowMs === 0 ? 0 : (prior.perRowMs * meanMs) / latencyMs(prior, rows);
  const slope = variance > (MIN_SIZE_SPREAD * rows) ** 2 ? (sumXY / sum - rows * meanMs) / variance : guess;
  if (slope * rows > meanMs) return { fixedMs: 0, perRowMs: sumXY / sumXX, parallelism };
  const perRowMs = Math.max(0, slope);
  return { fixedMs: meanMs - perRowMs * rows, perRowMs, parallelism };
}

/** Fits the parallelism too. It is never more than has been seen, and stays as it is without evidence. */
export function fitParallelism(cells: readonly Cell[], prior: Cost): Cost {
  const seen = Math.round(Math.max(...cells.map((cell) => cell.concurrency)));
  let best = fitCosts(cells, prior);
  let least = misfit(cells, best) - EVIDENCE;
  for (let parallelism = seen; parallelism >= 1; parallelism = Math.floor(parallelism * 0.93)) {
    const cost = fitCosts(cells, { ...prior, parallelism });
    const error = misfit(cells, cost);
    if (error < least) [best, least] = [cost, error];
  }
  return best;
}

function misfit(cells: readonly Cell[], cost: Cost): number {
  let sum = 0;
  for (const cell of cells) {
    const error = Math.log(cell.latencyMs / latencyMs(cost, cell.rows, cell.concurrency));
    sum += cell.weight * Math.min(error ** 2, WORST_ERROR ** 2);
  }
  return sum;
}
