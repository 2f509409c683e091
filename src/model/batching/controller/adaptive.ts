import type { BatchPolicy, Decision, FinishedCall, PolicyLimits, QueueState } from '../policy.js';
import { Bursts } from './bursts.js';
import { CostModel } from './cost-model.js';
import { Returns } from './returns.js';
import { MINOR, sizesFor } from './sizes.js';
import { expectedMs, MANY } from './theory.js';
import { Trials } from './trials.js';

/** A timer is rounded up to a whole millisecond and may fire another one late. */
const TIMER_SLACK_MS = 2;
/** A call gives up its slot after this many times its expected latency, so that one that hangs stalls no others. */
const OVERDUE = 5;
/** While there is a worker for everyone, one caller in this many may be in a call of an untried size. */
const TRIAL_SHARE = 8;

/**
 * Sends callers as they come, unless it has seen that they would only wait at the backend, or that sharing a call
 * costs them next to nothing.
 */
export class AdaptivePolicy implements BatchPolicy {
  readonly #returns = new Returns();
  readonly #bursts = new Bursts();
  readonly #trials: Trials;
  #sentAt = -Infinity;
  #repliedAt = -Infinity;
  /** Since when a call could have been sent. */
  #freeSince = -Infinity;
  /** The arrival of the latest caller to be held for others. */
  #held: number | undefined;
  /** What has been sent since the last call of an untried size, less a multiple of that call. */
  #credit = 0;
  #isScarce = false;

  constructor(
    private readonly limits: PolicyLimits,
    readonly model = new CostModel(),
  ) {
    this.#trials = new Trials(model);
  }

  get estimate(): BatchPolicy['estimate'] {
    const { theory, recentMs } = this.model;
    return { fixedMs: recentMs && theory.fixedMs, perRowMs: theory.unitMs, parallelism: theory.workers };
  }

  arrived(now: number): void {
    this.#returns.arrived(now);
    this.#bursts.arrived(now, this.model.flights.all.length === 0);
  }

  decide(state: QueueState): Decision {
    const { now, callsInFlight, maxSize } = state;
    const { maxInFlight, targetLatencyMs = Infinity } = this.limits;
    const { theory, triedSize, recentMs } = this.model;
    if (callsInFlight >= maxInFlight) return { waitUntil: Infinity };

    this.#returns.expire(now);
    const each = state.size / state.callers;
    const inBurst = now < this.#bursts.endsAt(theory.fixedMs / 2) ? this.#bursts.expected : 0;
    const returning = Math.max(this.#returns.expected, inBurst) * each;
    const slots = Math.min(this.#trials.slots ?? theory.workers, maxInFlight);
    const share = Math.ceil((state.queuedSize + state.sizeInFlight + returning) / slots);
    this.#isScarce = share > each;
    const sizes = this.#trials.merges
      ? { wanted: Math.min(share, 3 * each), full: Infinity }
      : sizesFor(theory, {
          each,
          share,
          tried: Math.max(triedSize, each),
          mayTry: this.#credit >= 0,
          targetLatencyMs,
        });
    // Where the config leaves no further slot, whoever is not in this call has to wait for the whole of it.
    const isBound = slots === maxInFlight && this.#isScarce && targetLatencyMs === Infinity;
    const size = Math.max(1, Math.min(maxSize, isBound ? Math.max(share, sizes.wanted) : sizes.wanted));
    const full = Math.min(
      maxSize <= 4 * triedSize || size === maxSize ? maxSize : Infinity,
      isBound ? Infinity : sizes.full,
    );
    // One call ahead keeps the backend busy, and leaves the rest to be regrouped.
    const isFarAhead = this.limits.regroups && callsInFlight > slots;
    if (state.size >= full && (size >= full || callsInFlight >= slots) && !isFarAhead) {
      return {
        send: callsInFlight === 0 && state.callers === 1 && state.size < maxSize ? 'idle' : 'full',
        size: Math.max(1, full),
      };
    }

    const callMs = theory.fixedMs + theory.unitMs * Math.min(size, state.size + returning);
    const lastChance = state.deadline - 1.5 * callMs - TIMER_SLACK_MS;
    const spare = slots - callsInFlight + (callsInFlight >= slots ? this.#overdue(now) : 0);
    if (spare <= 0) {
      this.#freeSince = Infinity;
      // One call over the plan may save a caller; more would only feed an overload.
      const rescue = spare === 0 && now + callMs < state.deadline ? lastChance : Infinity;
      return now >= rescue
        ? { send: 'deadline', size }
        : { waitUntil: Math.min(rescue, now + 2 * recentMs + TIMER_SLACK_MS) };
    }

    this.#freeSince = Math.min(this.#freeSince, now);
    // While another group is waiting, the backend has better things to do than idle for this one.
    const mayGrow = state.size < size && state.size === state.queuedSize;
    const until = mayGrow
      ? Math.min(this.#companyDue(state, slots, share), this.#patience(state, callMs, spare), lastChance)
      : now;
    if (now < until) {
      this.#held = state.oldestArrival;
      return { waitUntil: until };
    }
    if (this.#held === state.oldestArrival) return { send: now >= lastChance ? 'deadline' : 'waited', size };
    return { send: callsInFlight === 0 && state.oldestArrival > this.#repliedAt ? 'idle' : 'slot_free', size };
  }

  started(now: number, size: number): void {
    const { flights, triedSize } = this.model;
    flights.start(now, size);
    this.#trials.started(now);
    this.#sentAt = now;
    this.#credit = Math.min(0, this.#credit + (size > triedSize ? -TRIAL_SHARE * size : size));
    if (flights.all.length >= this.limits.maxInFlight) this.#freeSince = Infinity;
  }

  finished({ startedAt, finishedAt, size, callers, ok }: FinishedCall): void {
    const { model } = this;
    const sample = model.flights.finish(startedAt, size, finishedAt);
    if (!ok) return;
    if (model.record(sample)) this.#trials.hurry();
    this.#trials.finished(sample, this.#isScarce && model.theory.workers < Math.min(MANY, this.limits.maxInFlight));
    this.#returns.answered(finishedAt, callers, model.theory.fixedMs);
    this.#repliedAt = finishedAt;
  }

  /** Until when it pays to wait for more callers, although a slot is free. */
  #companyDue({ size, callsInFlight }: QueueState, slots: number, share: number): number {
    const { theory, recentMs } = this.model;
    const { expected, lagMs } = this.#returns;
    // Calls are spaced a little, and in a trial of fewer slots evenly, so that nobody waits for a whole one.
    const gapMs = Math.max(MINOR * recentMs, slots < theory.workers && this.#trials.slots ? recentMs / slots / 1.5 : 0);
    const spaced = callsInFlight > 0 ? this.#sentAt + gapMs - 1 : -Infinity;
    // Waiting for callers who are on their way saves a fixed cost, which has to be worth more than the wait and a timer's tick.
    if (!this.#isScarce || size >= share || theory.fixedMs < 1) return spaced;
    const areBack =
      expected > 0 && lagMs < 0.75 * theory.fixedMs
        ? this.#repliedAt + Math.min(2 * lagMs + 1, theory.fixedMs)
        : -Infinity;
    return Math.max(spaced, areBack, this.#bursts.endsAt(theory.fixedMs / 2));
  }

  /** Until when the config allows that. */
  #patience({ now, oldestArrival }: QueueState, callMs: number, spareSlots: number): number {
    const { maxWaitMs, targetLatencyMs = Infinity } = this.limits;
    const until = Math.max(this.#freeSince, oldestArrival) + maxWaitMs;
    // Leaving early is no use if the oldest caller misses the target anyway, or if those left behind then would.
    const target = oldestArrival + targetLatencyMs - callMs;
    const isAttainable = now <= target && (spareSlots > 1 || 2 * callMs <= targetLatencyMs);
    return (isAttainable ? Math.min(until, target) : until) - TIMER_SLACK_MS;
  }

  #overdue(now: number): number {
    const { flights, theory } = this.model;
    const calls = flights.all.map((flight) => flights.soFar(flight, now));
    return calls.filter((call) => call.latencyMs > OVERDUE * expectedMs(theory, call) + 20).length;
  }
}
