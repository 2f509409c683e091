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

const byRow = (perRowMs: number, noise = 0.02) => ({ fixedMs: 0, perRowMs, workers: Infinity, noise });
const rising = (from: number, to: number) => stepUp(poisson(from), 8000, poisson(to - from));
const LATER = { warmUpMs: 16_000, durationMs: 30_000 };

/** Backends with room for every caller, where merging can only lose, and whatever might suggest otherwise. */
export const MISLEADING: Record<string, Scenario> = {
  'a cost per row with a long tail': { backend: byRow(30, 0.8), clients: poisson(100), durationMs: 20_000 },
  'a fixed cost with a long tail': {
    backend: { fixedMs: 40, perRowMs: 0, workers: Infinity, noise: 1 },
    clients: poisson(100),
    durationMs: 20_000,
  },
  'bursts at a cost per row': { backend: byRow(30), clients: bursty(30, 500), durationMs: 20_000 },
  'a stall of the gateway as the load rises': {
    backend: byRow(40),
    clients: rising(5, 150),
    stall: { atMs: 8100, forMs: 300 },
    durationMs: 20_000,
  },
  'one worker, replaced by many with a cost per row': {
    backend: { fixedMs: 40, perRowMs: 0, workers: 1, noise: 0.02 },
    change: { atMs: 8000, backend: byRow(30) },
    clients: rising(20, 100),
    ...LATER,
  },
  'one worker, joined by fifteen': {
    backend: { fixedMs: 10, perRowMs: 20, workers: 1, noise: 0.02 },
    change: { atMs: 8000, backend: { fixedMs: 10, perRowMs: 20, workers: 16, noise: 0.02 } },
    clients: rising(25, 150),
    ...LATER,
  },
};

/** The first thousand requests, however long they take. */
export const COLD = { first: 1000, durationMs: 25_000, timeoutMs: 60_000 };
export const WARM = { warmUpMs: 10_000, durationMs: 20_000 };

/** With the config's defaults. */
export const untuned = (scenario: Scenario) =>
  simulate(new AdaptivePolicy({ maxWaitMs: 20, maxInFlight: 256 }), scenario);
