import { describe, expect, it } from 'vitest';
import { CASES, COLD, MISLEADING, untuned } from '../../../../test/support/simulation/cases.js';
import { bursty, type Clients, looping, poisson } from '../../../../test/support/simulation/clients.js';
import { FixedPolicy } from '../../../../test/support/simulation/fixed-policy.js';
import { type Outcome, type Scenario, simulate } from '../../../../test/support/simulation/simulate.js';
import { unbatched } from '../../../../test/support/simulation/sweep.js';
import type { PolicyLimits } from '../policy.js';
import { AdaptivePolicy } from './adaptive.js';

const FIXED = { fixedMs: 20, perRowMs: 0.05, workers: 1 };
const LINEAR = { fixedMs: 0.5, perRowMs: 4, workers: 8 };
const MIXED = { fixedMs: 8, perRowMs: 1, workers: 4 };
const REMOTE = { fixedMs: 100, perRowMs: 0.05, workers: Infinity };
const ROUGH = { noise: 0.25, coldMs: 200 };
const SPAN = { durationMs: 8000, warmUpMs: 3000 };

type Case = Pick<Scenario, 'backend' | 'clients'> & Partial<Scenario>;

function adaptive(scenario: Case, limits: Partial<PolicyLimits> = {}) {
  const policy = new AdaptivePolicy({ maxWaitMs: 20, maxInFlight: 256, ...limits });
  return { ...simulate(policy, { ...SPAN, ...scenario }), estimate: policy.estimate };
}

const fixed = (scenario: Case, rows: number, waitMs: number, inFlight: number) =>
  simulate(new FixedPolicy({ rows, waitMs, inFlight }), { ...SPAN, ...scenario });

const usualRows = ({ calls }: Outcome) => calls.map((call) => call.rows).sort((a, b) => a - b)[calls.length >> 1];

describe('against a well-chosen fixed setting', () => {
  it.each([
    ['one worker, callers that trickle back', FIXED, looping(64, 1, 10), 64, 10, 1],
    ['one worker under the GIL', { ...FIXED, ...ROUGH, sharing: true }, looping(64), 64, 5, 1],
    ['a cost per row', LINEAR, looping(64), 6, 1, 8],
    ['a cost per row, one client per worker', { ...LINEAR, ...ROUGH }, looping(8), 1, 0, 8],
    ['both costs', { ...MIXED, ...ROUGH }, looping(64), 16, 2, 4],
    ['high latency', REMOTE, looping(64), 1, 0, 64],
    ['one worker, Poisson arrivals', FIXED, poisson(1000), 256, 0, 1],
    ['a cost per row, Poisson arrivals', LINEAR, poisson(1200), 1, 0, 8],
    ['high latency, Poisson arrivals', REMOTE, poisson(1000), 4, 5, 64],
    ['a cost per row, bursts', LINEAR, bursty(100, 100), 4, 0, 16],
  ])('keeps up: %s', (_, backend, clients, rows, waitMs, inFlight) => {
    const ours = adaptive({ backend, clients });
    const theirs = fixed({ backend, clients }, rows, waitMs, inFlight);
    expect(ours.perSecond / theirs.perSecond).toBeGreaterThan(0.9);
    expect(ours.p50Ms / theirs.p50Ms).toBeLessThan(1.35);
  });
});

describe('against not batching', () => {
  it.each(CASES.filter(({ name }) => !name.includes('step')))('is no slower from cold: $name', (scenario) => {
    const cold = { ...scenario, ...COLD, durationMs: 12_000 };
    const [ours, theirs] = [untuned(cold), unbatched(cold)];
    expect(ours.p50Ms / theirs.p50Ms).toBeLessThan(1.3);
    expect(ours.p99Ms / theirs.p99Ms).toBeLessThan(2.5);
  });

  it.each(Object.entries(MISLEADING))('is not misled into a backlog by %s', (_, scenario) => {
    const ratios = [2, 3, 5, 13, 15].map((seed) => {
      const seeded = { ...scenario, seed, timeoutMs: 30_000 };
      return untuned(seeded).p50Ms / unbatched(seeded).p50Ms;
    });
    expect(Math.max(...ratios)).toBeLessThan(2);
    expect(ratios.sort()[2]).toBeLessThan(1.15);
  });
});

describe('learning', () => {
  it('finds both costs and the workers', () => {
    const { estimate } = adaptive({ backend: MIXED, clients: looping(64) });
    expect(estimate.parallelism).toBe(4);
    expect(Math.abs(estimate.fixedMs - 8)).toBeLessThan(2);
    expect(Math.abs(estimate.perRowMs - 1)).toBeLessThan(0.15);
  });

  it.each([
    ['gains workers', { ...MIXED, workers: 1 }, MIXED, 16, 4],
    ['loses workers', { ...FIXED, workers: 16 }, FIXED, 64, 1],
    ['gets slower', FIXED, { ...FIXED, fixedMs: 60 }, 64, 1],
    ['turns from a fixed cost to a cost per row', FIXED, LINEAR, 4, 16],
    ['turns from a cost per row to a fixed cost', LINEAR, FIXED, 64, 1],
  ])('follows a backend that %s', (_, before, after, rows, inFlight) => {
    const clients = looping(64);
    const change = { atMs: 3000, backend: after };
    const ours = adaptive({ backend: before, change, clients, warmUpMs: 9000, durationMs: 13_000 });
    expect(ours.perSecond / fixed({ backend: after, clients }, rows, 5, inFlight).perSecond).toBeGreaterThan(0.9);
  });

  it.each([undefined, 10])('never stays at one-row calls after losing workers, with a target of %s', (target) => {
    for (let seed = 1; seed <= 4; seed++) {
      const scenario = { backend: { ...FIXED, workers: 16 }, change: { atMs: 1000, backend: FIXED }, seed };
      const span = { warmUpMs: 9000, durationMs: 11_000 };
      const outcome = adaptive({ ...scenario, ...span, clients: looping(64) }, { targetLatencyMs: target });
      expect(usualRows(outcome)).toBe(64);
    }
  });

  it('finds a new fixed cost when it has only been making one-row calls', () => {
    const change = { atMs: 1000, backend: FIXED };
    expect(usualRows(adaptive({ backend: { ...LINEAR, fixedMs: 0 }, change, clients: looping(2) }))).toBe(2);
  });

  it('spends under 3% of its calls on probes once it has settled', () => {
    const { calls } = adaptive({ backend: FIXED, clients: looping(16), durationMs: 60_000 });
    expect(calls.filter((call) => call.rows < 16).length / calls.length).toBeLessThan(0.03);
  });
});

describe('looping clients', () => {
  it('share one call when there is one worker', () => {
    expect(usualRows(adaptive({ backend: FIXED, clients: looping(64, 1, 10) }))).toBe(64);
  });

  it('share one call per worker', () => {
    expect(usualRows(adaptive({ backend: { ...FIXED, workers: 4 }, clients: looping(64) }))).toBe(16);
  });

  const leaving =
    (count: number): Clients =>
    (request, timeline, random) =>
      looping(count)((ended) => timeline.now < 2000 && request(ended), timeline, random);
  const together =
    (...loads: Clients[]): Clients =>
    (...world) => {
      for (const load of loads) load(...world);
    };

  it('still share one call after some have left', () => {
    expect(usualRows(adaptive({ backend: FIXED, clients: together(looping(40), leaving(10)) }))).toBe(40);
  });

  it('still share one call among callers that never return', () => {
    expect(usualRows(adaptive({ backend: FIXED, clients: together(looping(40), poisson(200)) }))).toBeGreaterThan(39);
  });

  it.each([0, 1, 63])('are never held when alone, after %i others have left', (others) => {
    for (const backend of [FIXED, { ...FIXED, fixedMs: 3 }, LINEAR]) {
      const { calls } = adaptive({ backend, clients: together(looping(1), leaving(others)), durationMs: 4000 });
      expect(Math.max(...calls.map((call) => call.heldMs))).toBe(0);
    }
  });

  it('are not spread over small calls when the gateway is the bottleneck', () => {
    const backend = { fixedMs: 0.1, perRowMs: 0, workers: Infinity, noise: 0.25 };
    const outcome = adaptive({ backend, clients: looping(64, 0.05, 0.3), warmUpMs: 300, durationMs: 1000 });
    expect(outcome.latenciesMs.length / outcome.calls.length).toBeGreaterThan(10);
  });
});

describe('limits', () => {
  it.each([1, 3])('never has more than maxInFlight = %i calls out', (maxInFlight) => {
    const { calls } = adaptive({ backend: { ...REMOTE, ...ROUGH }, clients: poisson(300) }, { maxInFlight });
    expect(Math.max(...calls.map((call) => call.inFlight))).toBe(maxInFlight);
  });

  it('never holds a caller past maxWaitMs', () => {
    const { calls } = adaptive({ backend: FIXED, clients: looping(64, 1, 10) }, { maxWaitMs: 6, maxInFlight: 1 });
    const longest = Math.max(...calls.map((call) => call.heldMs));
    expect(longest).toBeGreaterThan(3);
    expect(longest).toBeLessThanOrEqual(6);
  });

  it('shortens its calls for a target latency, so that the first callers of a burst leave sooner', () => {
    const scenario = { backend: { fixedMs: 2, perRowMs: 0.5, workers: 1 }, clients: bursty(200, 400) };
    const [aimed, free] = [adaptive(scenario, { targetLatencyMs: 16 }), adaptive(scenario)];

    const largest = ({ calls }: Outcome) => Math.max(...calls.map((call) => call.rows));
    expect(largest(aimed)).toBeLessThan(largest(free));
    expect(aimed.p50Ms).toBeLessThan(free.p50Ms);
  });

  it.each([1, 22, 30])('keeps its throughput under a target of %i ms that is out of reach or tight', (target) => {
    for (const backend of [FIXED, MIXED]) {
      const scenario = { backend, clients: looping(64) };
      const ratio = adaptive(scenario, { targetLatencyMs: target }).perSecond / adaptive(scenario).perSecond;
      expect(ratio).toBeGreaterThan(0.9);
    }
  });
});
