import { CASES, COLD, untuned, WARM } from '../test/support/simulation/cases.js';
import { sweep, unbatched } from '../test/support/simulation/sweep.js';
import type { Comparison } from './harness/comparison.js';

const times = (ratio: number): string => (ratio < 0.01 ? 'under 0.01' : ratio.toFixed(2));

/** The untuned controller in the simulation, against not batching and against a sweep of fixed settings. */
export const controller: Comparison = async ({ quick }) =>
  CASES.filter((_, at) => !quick || at % 5 === 0).map((scenario) => {
    const [cold, warm] = [
      { ...scenario, ...COLD },
      { ...scenario, ...WARM },
    ];
    const [first, firstOff, later, laterOff] = [untuned(cold), unbatched(cold), untuned(warm), unbatched(warm)];
    const { topPerSecond, best } = sweep(warm);
    const [p50, p99] = [first.p50Ms / firstOff.p50Ms, first.p99Ms / firstOff.p99Ms];
    const warmP99 = later.p99Ms / laterOff.p99Ms;
    const [throughput, overBest] = [later.perSecond / topPerSecond, later.p99Ms / best.p99Ms];
    return {
      what: scenario.name,
      measured: `${times(p50)}, ${times(p99)}; ${times(warmP99)}; ${times(throughput)}, ${times(overBest)}`,
      target: '1.1, 2.5; 1.2; 0.95, 1.5',
      met: p50 <= 1.1 && p99 <= 2.5 && warmP99 <= 1.2 && throughput >= 0.95 && overBest <= 1.5,
    };
  });
