import { FixedPolicy, type FixedSettings } from './fixed-policy.js';
import { type Outcome, type Scenario, simulate } from './simulate.js';

const ROWS = [1, 2, 4, 6, 8, 16, 32, 64, 256];
const WAITS_MS = [0, 1, 2, 5, 10];
const IN_FLIGHT = [1, 2, 4, 8, 16, 64, 256];

export type Figures = Pick<Outcome, 'perSecond' | 'p50Ms' | 'p99Ms'>;

export interface Sweep {
  /** The highest throughput of any setting. */
  readonly topPerSecond: number;
  /** Many settings keep up with an open-loop load, so: the lowest p99 within 2% of the top. */
  readonly best: Figures & { readonly settings: FixedSettings };
}

/** Tries every fixed batch size, wait and number of calls in flight. */
export function sweep(scenario: Scenario): Sweep {
  const tried = ROWS.flatMap((rows) =>
    (rows === 1 ? [0] : WAITS_MS).flatMap((waitMs) =>
      IN_FLIGHT.map((inFlight) => {
        const settings = { rows, waitMs, inFlight };
        const { perSecond, p50Ms, p99Ms } = simulate(new FixedPolicy(settings), scenario);
        return { settings, perSecond, p50Ms, p99Ms };
      }),
    ),
  );
  const topPerSecond = Math.max(...tried.map((run) => run.perSecond));
  const best = tried.filter((run) => run.perSecond >= 0.98 * topPerSecond).sort((a, b) => a.p99Ms - b.p99Ms)[0]!;
  return { topPerSecond, best };
}

/** Every caller goes straight to the backend, on one of the 256 connections that it has by default. */
export function unbatched(scenario: Scenario): Outcome {
  return simulate(new FixedPolicy({ rows: 1, waitMs: 0, inFlight: 256 }), scenario);
}
