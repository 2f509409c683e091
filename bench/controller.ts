import { AdaptivePolicy } from '../src/model/batching/controller/adaptive.js';
import type { BackendSpec } from '../test/support/simulation/backend.js';
import { bursty, type Clients, looping, poisson } from '../test/support/simulation/clients.js';
import { type Scenario, simulate } from '../test/support/simulation/simulate.js';
import { type Figures, sweep, unbatched } from '../test/support/simulation/sweep.js';
import type { Comparison } from './harness/comparison.js';
import { figure } from './harness/spread.js';

/** Each open-loop rate is one that most fixed settings cannot keep up with. */
const BACKENDS: Record<string, BackendSpec & { readonly perSecond: number }> = {
  'fixed-cost': { fixedMs: 20, perRowMs: 0.05, workers: 1, perSecond: 2000 },
  'linear-cost': { fixedMs: 0.5, perRowMs: 4, workers: 8, perSecond: 1600 },
  'high-latency': { fixedMs: 100, perRowMs: 0.05, workers: Infinity, perSecond: 2000 },
};

const CLIENTS: Record<string, (perSecond: number) => Clients> = {
  looping: () => looping(64),
  poisson,
  bursty: (perSecond) => bursty(200, 200_000 / perSecond),
};

const RUN_MS = 15_000;

function untuned(scenario: Scenario): Figures {
  const { perSecond, p50Ms, p99Ms } = simulate(new AdaptivePolicy({ maxWaitMs: 20, maxInFlight: 64 }), scenario);
  return { perSecond, p50Ms, p99Ms };
}

/** The untuned controller against a sweep of fixed settings, over 15 simulated seconds that include its learning. */
export const controller: Comparison = async ({ quick }) =>
  Object.entries(BACKENDS).flatMap(([backend, spec]) =>
    Object.entries(CLIENTS).map(([clients, load]) => {
      const scenario = { backend: spec, clients: load(spec.perSecond), durationMs: quick ? RUN_MS / 3 : RUN_MS };
      const adaptive = untuned(scenario);
      const { topPerSecond, best } = sweep(scenario);
      const ofBest = adaptive.perSecond / topPerSecond;
      const ofUnbatched = adaptive.perSecond / unbatched(scenario).perSecond;
      const latency = `p99 ${figure(adaptive.p99Ms)} ms against the best's ${figure(best.p99Ms)} ms`;
      return {
        what: `${backend} backend, ${clients} clients`,
        measured: `${figure(100 * ofBest)}% of the best, ${figure(100 * ofUnbatched)}% of unbatched; ${latency}`,
        target: '90% of both',
        met: Math.min(ofBest, ofUnbatched) >= 0.9,
      };
    }),
  );
