import type { BatchPolicy } from '../../../src/model/batching/policy.js';
import { type BackendSpec, SimulatedBackend } from './backend.js';
import type { Clients } from './clients.js';
import { type SentCall, SimulatedGateway } from './gateway.js';
import { Random } from './random.js';
import { Timeline } from './timeline.js';

export interface Scenario {
  readonly backend: BackendSpec;
  readonly clients: Clients;
  readonly durationMs: number;
  /** No request that is sent before this time is counted. */
  readonly warmUpMs?: number;
  /** Only this many requests are counted, the first to be sent. */
  readonly first?: number;
  readonly timeoutMs?: number;
  readonly change?: { readonly atMs: number; readonly backend: BackendSpec };
  /** The gateway's thread stands still for a while, as on a machine that is short of CPU. */
  readonly stall?: { readonly atMs: number; readonly forMs: number };
  readonly seed?: number;
}

export interface Outcome {
  /** Callers answered within their timeout. */
  readonly perSecond: number;
  readonly expired: number;
  /** Of the answered callers, ascending. */
  readonly latenciesMs: Float64Array;
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly calls: readonly SentCall[];
}

/** Runs a policy on a fake clock. The same scenario always gives the same outcome. */
export function simulate(policy: BatchPolicy, scenario: Scenario): Outcome {
  const { durationMs, warmUpMs = 0, timeoutMs = 2000, seed = 1, change, stall } = scenario;
  const timeline = new Timeline();
  // Separate streams, so that every policy meets the same open-loop arrivals.
  const stream = (index: number): Random => new Random(3 * seed + index);
  const backend = new SimulatedBackend(scenario.backend, timeline, stream(0));
  const gateway = new SimulatedGateway(policy, backend, timeoutMs, timeline, stream(1));
  const latencies: number[] = [];
  let expired = 0;
  let sent = 0;

  const request = (ended?: () => void): void => {
    const sentAt = timeline.now;
    const isCounted = ++sent <= (scenario.first ?? Infinity);
    gateway.request((answered) => {
      if (isCounted && sentAt >= warmUpMs) {
        if (answered) latencies.push(timeline.now - sentAt);
        else expired++;
      }
      ended?.();
    });
  };
  scenario.clients(request, timeline, stream(2));
  if (stall) timeline.at(stall.atMs, () => gateway.spend(stall.forMs, () => {}));
  if (change) {
    timeline.runUntil(change.atMs);
    backend.spec = change.backend;
  }
  timeline.runUntil(durationMs);

  const latenciesMs = Float64Array.from(latencies).sort();
  const quantile = (q: number): number => latenciesMs[Math.floor(q * latenciesMs.length)] ?? Infinity;
  return {
    perSecond: (1000 * latenciesMs.length) / (durationMs - warmUpMs),
    expired,
    latenciesMs,
    p50Ms: quantile(0.5),
    p99Ms: quantile(0.99),
    calls: gateway.calls.filter((call) => call.at >= warmUpMs),
  };
}
