import type { BatchPolicy, Decision, FinishedCall, PolicyLimits, QueueState } from '../policy.js';
import { CostModel } from './cost-model.js';
import { type Cost, latencyMs } from './fit.js';
import { Flights } from './flights.js';
import { plan } from './plan.js';
import { Returns } from './returns.js';
import { ParallelismSearch } from './search.js';

/** A timer is rounded up to a whole millisecond and may fire another one late. */
const TIMER_SLACK_MS = 2;
/** A call gives up its slot after this many times its expected latency, so that one that hangs stalls no others. */
const OVERDUE_FACTOR = 6;
const MIN_OVERDUE_MS = 100;
const COLD_OVERDUE_MS = 1000;
/** A coarse clock can report no time at all. */
const MIN_LATENCY_MS = 0.01;
/** Room before a deadline for a call that is slower than the mean. */
const DEADLINE_MARGIN = 1.5;
const SURVEY_AFTER_CALLERS = 16;

/** Picks batch size, calls in flight and waits from what it has learned of the backend and its callers. */
export class AdaptivePolicy implements BatchPolicy {
  private readonly model = new CostModel();
  private readonly search = new ParallelismSearch(this.model);
  private readonly returns = new Returns();
  private readonly flights = new Flights();
  private repliedAt = -Infinity;
  /** Since when a call could have been sent. */
  private freeSince = -Infinity;
  /** The arrival of the latest caller to be held for others. */
  private held: number | undefined;
  /** Calls too large to finish in time teach the model nothing, so each halves the size until some succeed. */
  private sizeCeiling = Infinity;
  /** Whether two callers have been present at once since the latest reply. */
  private crowded = false;
  /** How many callers have been answered in such company. */
  private crowdedCallers = 0;

  constructor(private readonly limits: PolicyLimits) {}

  get estimate(): Cost {
    return this.model.cost;
  }

  arrived(now: number, _rows: number): void {
    this.returns.arrived(now);
    if (this.flights.count > 0) this.crowded = true;
  }

  decide(state: QueueState): Decision {
    const { now, callsInFlight } = state;
    const { cost } = this.model;
    if (callsInFlight >= this.limits.maxInFlight) return { waitUntil: Infinity };
    if (state.callers > 1 || state.queuedRows > state.rows) this.crowded = true;

    this.returns.expire(now);
    const returning = (this.returns.expected * state.rows) / state.callers;
    const load = state.queuedRows + state.rowsInFlight + returning;
    const { slots, share, limit, gather } = plan(cost, load, this.returns, this.search.probe, this.limits);
    const rows = Math.max(1, Math.min(limit, state.maxRows, Math.ceil(this.sizeCeiling)));
    const free = slots - callsInFlight + this.flights.overdue(now);
    const callMs = latencyMs(cost, Math.min(rows, state.rows + returning));
    const lastChance = state.deadline - DEADLINE_MARGIN * callMs - TIMER_SLACK_MS;

    if (free <= 0) {
      this.freeSince = Infinity;
      // One call over the plan may save a caller; more would only feed an overload.
      const rescue = free === 0 && now + callMs < state.deadline ? lastChance : Infinity;
      if (now >= rescue) return { send: 'deadline', rows };
      return { waitUntil: Math.min(rescue, this.flights.nextOverdueAt(now)) };
    }
    this.freeSince = Math.min(this.freeSince, now);
    if (state.rows >= state.maxRows) return { send: 'full', rows };
    // While another group is waiting, the backend has better things to do than idle for this one.
    if (gather && returning > 0 && state.rows === state.queuedRows && state.rows < Math.min(share, rows)) {
      const waitUntil = Math.min(this.holdUntil(state, callMs, free), lastChance);
      if (now < waitUntil) {
        this.held = state.oldestArrival;
        return { waitUntil };
      }
    }
    if (this.held === state.oldestArrival) return { send: now >= lastChance ? 'deadline' : 'waited', rows };
    return { send: callsInFlight === 0 && state.oldestArrival > this.repliedAt ? 'idle' : 'slot_free', rows };
  }

  started(now: number, rows: number): void {
    this.flights.start(now, rows, this.patienceMs(rows));
    if (this.flights.count >= this.limits.maxInFlight) this.freeSince = Infinity;
  }

  finished({ startedAt, finishedAt, rows, callers, ok }: FinishedCall): void {
    const concurrency = this.flights.finish(startedAt, rows, finishedAt);
    const tookMs = Math.max(finishedAt - startedAt, MIN_LATENCY_MS);
    if (!ok) {
      if (tookMs > this.patienceMs(rows)) this.sizeCeiling = Math.min(this.sizeCeiling, Math.max(1, rows / 2));
      return;
    }
    this.sizeCeiling *= 1.25;
    const crowded = this.crowded || concurrency > 1.1;
    if (crowded) this.crowdedCallers += callers;
    this.search.finished({ rows, concurrency, latencyMs: tookMs }, startedAt, finishedAt, crowded && this.surveys);
    this.crowded = false;
    this.returns.answered(finishedAt, callers, this.model.cost.fixedMs);
    this.repliedAt = finishedAt;
  }

  /** A survey splits batches, which pays only under lasting load and where its findings can change something. */
  private get surveys(): boolean {
    const { maxInFlight, targetLatencyMs } = this.limits;
    return this.crowdedCallers >= SURVEY_AFTER_CALLERS && (maxInFlight > 1 || targetLatencyMs !== undefined);
  }

  private patienceMs(rows: number): number {
    const expectedMs = latencyMs(this.model.cost, rows);
    return expectedMs > 0 ? Math.max(MIN_OVERDUE_MS, OVERDUE_FACTOR * expectedMs) : COLD_OVERDUE_MS;
  }

  /** When to stop waiting for callers who have not come back. */
  private holdUntil(state: QueueState, callMs: number, freeSlots: number): number {
    const { maxWaitMs, targetLatencyMs = Infinity } = this.limits;
    const until = Math.min(
      this.repliedAt + Math.min(2 * this.returns.lagMs + 1, this.model.cost.fixedMs),
      Math.max(this.freeSince, state.oldestArrival) + maxWaitMs - TIMER_SLACK_MS,
    );
    // Leaving early is no use if the oldest caller misses the target anyway, or if those left behind then would.
    const target = state.oldestArrival + targetLatencyMs - callMs;
    const attainable = state.now <= target && (freeSlots > 1 || 2 * callMs <= targetLatencyMs);
    return attainable ? Math.min(until, target - TIMER_SLACK_MS) : until;
  }
}
