import { AdaptivePolicy } from '../src/batching/controller/adaptive.js';
import type { BackendSpec } from '../test/support/simulation/backend.js';
import { bursty, type Clients, looping, poisson } from '../test/support/simulation/clients.js';
import type { FixedSettings } from '../test/support/simulation/fixed-policy.js';
import { type Scenario, simulate } from '../test/support/simulation/simulate.js';
import { type Figures, sweep, unbatched } from '../test/support/simulation/sweep.js';

export interface ControllerCell {
  readonly backend: string;
  readonly clients: string;
  /** The controller's throughput over that of the best fixed setting. */
  readonly ofBestFixed: number;
  /** The controller's throughput over that of not batching. */
  readonly ofUnbatched: number;
  /** Over the whole run, from a cold start. */
  readonly adaptive: Figures;
  /** Over as long a run after 15 seconds of learning. */
  readonly settled: Figures;
  readonly bestFixed: Figures & { readonly settings: FixedSettings };
}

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
export function benchController(): ControllerCell[] {
  return Object.entries(BACKENDS).flatMap(([backend, spec]) =>
    Object.entries(CLIENTS).map(([clients, load]) => {
      const scenario = { backend: spec, clients: load(spec.perSecond), durationMs: RUN_MS };
      const adaptive = untuned(scenario);
      const { topPerSecond, best } = sweep(scenario);
      return {
        backend,
        clients,
        ofBestFixed: adaptive.perSecond / topPerSecond,
        ofUnbatched: adaptive.perSecond / unbatched(scenario).perSecond,
        adaptive,
        settled: untuned({ ...scenario, warmUpMs: RUN_MS, durationMs: 2 * RUN_MS }),
        bestFixed: best,
      };
    }),
  );
}
