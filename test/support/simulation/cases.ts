import { AdaptivePolicy } from '../../../src/model/batching/controller/adaptive.js';
import type { BackendSpec } from './backend.js';
import { bursty, type Clients, looping, poisson, stepUp } from './clients.js';
import { type Scenario, simulate } from './simulate.js';

/** Each open-loop rate is one that most fixed settings cannot keep up with. */
export const BACKENDS: Record<string, BackendSpec & { readonly perSecond: number }> = {
  'fixed cost': { fixedMs: 20, perRowMs: 0.05, workers: 1, perSecond: 2000 },
  'fixed cost, threads, noisy': {
    fixedMs: 20,
    perRowMs: 0.05,
    workers: 1,
    sharing: true,
    noise: 0.25,
    coldMs: 200,
    perSecond: 1000,
  },
  'both costs, noisy': { fixedMs: 8, perRowMs: 1, workers: 4, noise: 0.25, coldMs: 200, perSecond: 1500 },
  'cost per row': { fixedMs: 0.5, perRowMs: 4, workers: 8, perSecond: 1600 },
  'high latency': { fixedMs: 100, perRowMs: 0.05, workers: Infinity, perSecond: 2000 },
  '100 ms a row': { fixedMs: 0, perRowMs: 100, workers: Infinity, perSecond: 500 },
};

export const LOADS: Record<string, (perSecond: number) => Clients> = {
  looping: () => looping(64),
  Poisson: poisson,
  bursts: (perSecond) => bursty(perSecond / 10, 100),
  'a step up': (perSecond) => stepUp(poisson(perSecond / 50), 10_000, poisson(0.9 * perSecond)),
};

export const CASES = Object.entries(BACKENDS).flatMap(([backendName, backend]) =>
  Object.entries(LOADS).map(([loadName, load]) => ({
    name: `${backendName}; ${loadName}`,
    backend,
    clients: load(backend.perSecond),
  })),
);

/** The first thousand requests, however long they take. */
export const COLD = { first: 1000, durationMs: 25_000, timeoutMs: 60_000 };
export const WARM = { warmUpMs: 10_000, durationMs: 20_000 };

/** With the config's defaults. */
export const untuned = (scenario: Scenario) =>
  simulate(new AdaptivePolicy({ maxWaitMs: 20, maxInFlight: 256 }), scenario);
