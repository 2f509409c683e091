import { describe, expect, it } from 'vitest';
import type { PolicyLimits, QueueState } from '../policy.js';
import { AdaptivePolicy } from './adaptive.js';

const CALL_MS = 20;

/** Steps a policy by hand, for one-row callers of a backend with one worker and a fixed cost. */
class Script {
  readonly policy;
  now = 0;
  private arrivals: number[] = [];
  private callsInFlight = 0;
  private rowsInFlight = 0;

  constructor(limits: Partial<PolicyLimits> = {}) {
    this.policy = new AdaptivePolicy({ maxWaitMs: 20, maxInFlight: 64, ...limits });
  }

  arrive(callers: number) {
    for (let i = 0; i < callers; i++) {
      this.arrivals.push(this.now);
      this.policy.arrived(this.now);
    }
  }

  decide(state: Partial<QueueState> = {}) {
    const { now, callsInFlight, rowsInFlight } = this;
    const rows = this.arrivals.length;
    const queue = { size: rows, callers: rows, queuedSize: rows, oldestArrival: this.arrivals[0]!, deadline: Infinity };
    return this.policy.decide({ now, callsInFlight, sizeInFlight: rowsInFlight, maxSize: 256, ...queue, ...state });
  }

  /** When the policy asks to be woken; NaN if it sends. */
  waitUntil(state: Partial<QueueState> = {}) {
    const decision = this.decide(state);
    return 'waitUntil' in decision ? decision.waitUntil : Number.NaN;
  }

  /** Sends everything queued, and returns a way to end the call. */
  start() {
    const startedAt = this.now;
    const rows = this.arrivals.splice(0).length;
    this.callsInFlight++;
    this.rowsInFlight += rows;
    this.policy.started(startedAt, rows);
    return (tookMs = CALL_MS, ok = true) => {
      this.now = startedAt + tookMs;
      this.callsInFlight--;
      this.rowsInFlight -= rows;
      this.policy.finished({ startedAt, finishedAt: this.now, size: rows, callers: rows, ok });
    };
  }

  /** Ten clients that come back 6 ms after each reply. Ends just after a reply. */
  loop() {
    this.policy.model.theory = { fixedMs: CALL_MS, unitMs: 0, workers: 1, shares: false };
    for (let round = 0; round < 5; round++) {
      this.now += 6;
      this.arrive(10);
      this.start()();
    }
    return this;
  }
}

describe('a cold model', () => {
  it('sends callers as they come, however long the first takes', () => {
    const script = new Script();
    for (let caller = 0; caller < 50; caller++) {
      script.now += 30;
      script.arrive(1);
      expect(script.decide()).toHaveProperty('send');
      script.start();
    }
  });

  it('tries merging on a small share of the callers who come together', () => {
    const script = new Script();
    script.arrive(64);
    const sizes = [];
    for (let left = 64; left > 0; left -= sizes.at(-1)) {
      sizes.push(script.decide({ size: left, callers: left, queuedSize: left }).size);
      script.policy.started(0, sizes.at(-1));
    }
    expect([Math.max(...sizes), sizes.filter((size) => size > 1).length]).toEqual([2, 4]);
  });

  it('forgets a slow first call', () => {
    const script = new Script();
    for (const ms of [900, CALL_MS, CALL_MS]) {
      script.arrive(1);
      script.start()(ms);
    }
    script.policy.model.review(script.now);
    expect(script.policy.estimate.fixedMs).toBeCloseTo(CALL_MS);
  });
});

describe('waiting for callers to return', () => {
  it('holds the first until the last is back', () => {
    const script = new Script().loop();
    script.arrive(1);
    expect(script.waitUntil()).toBeGreaterThan(script.now + 6);
    script.now += 6;
    script.arrive(9);
    expect(script.decide()).toMatchObject({ send: 'waited' });
  });

  it('gives up on those who stay away, within the time of a call', () => {
    const script = new Script({ maxWaitMs: 1000 }).loop();
    script.arrive(1);
    expect(script.waitUntil()).toBeLessThanOrEqual(script.now + CALL_MS);
    script.now = script.waitUntil();
    expect(script.decide()).toMatchObject({ send: 'waited' });
  });

  it('adds no wait once the model has been idle', () => {
    const script = new Script().loop();
    script.now += 25;
    script.arrive(1);
    expect(script.decide()).toMatchObject({ send: 'idle' });
  });

  it('ends within maxWaitMs, even on a late timer', () => {
    const script = new Script({ maxWaitMs: 5 }).loop();
    script.arrive(1);
    expect(Math.ceil(script.waitUntil() - script.now) + 1).toBeLessThanOrEqual(5);
  });

  it('counts maxWaitMs from the free slot, even if it was not asked while there was none', () => {
    const script = new Script({ maxInFlight: 1 }).loop();
    script.arrive(5);
    script.decide();
    const end = script.start();
    script.arrive(1);
    end();
    expect(script.waitUntil()).toBeGreaterThan(script.now + 6);
  });

  it('never happens with a maxWaitMs of 0', () => {
    const script = new Script({ maxWaitMs: 0 }).loop();
    script.arrive(1);
    expect(script.decide()).toHaveProperty('send');
  });

  it('ends in time for the deadline', () => {
    const script = new Script().loop();
    script.arrive(1);
    const deadline = script.now + 35;
    script.now = script.waitUntil({ deadline });
    expect(script.now + CALL_MS).toBeLessThan(deadline - 10);
    expect(script.decide({ deadline })).toMatchObject({ send: 'deadline' });
  });

  it('ends in time for the target latency', () => {
    const script = new Script({ targetLatencyMs: 45, maxWaitMs: 1000 }).loop();
    script.arrive(1);
    const oldestArrival = script.now - 20;
    expect(script.waitUntil({ oldestArrival }) + CALL_MS).toBeLessThanOrEqual(oldestArrival + 45);
  });

  it('does not keep another group waiting', () => {
    const script = new Script().loop();
    script.arrive(1);
    expect(script.decide({ queuedSize: 2 })).toHaveProperty('send');
  });

  it('does not hold a full batch', () => {
    const script = new Script().loop();
    script.arrive(4);
    expect(script.decide({ maxSize: 4 })).toEqual({ send: 'full', size: 4 });
  });
});

describe('with every slot taken', () => {
  const busy = (limits: Partial<PolicyLimits> = {}) => {
    const script = new Script(limits).loop();
    script.arrive(10);
    const end = script.start();
    script.arrive(1);
    return { script, end };
  };

  it('starts one more call for a caller near its deadline, but not two', () => {
    const { script } = busy();
    const deadline = script.now + 25;
    expect(script.decide({ deadline })).toMatchObject({ send: 'deadline' });
    script.start();
    script.arrive(1);
    expect(script.decide({ deadline })).toHaveProperty('waitUntil');
  });

  it('works around a call that hangs', () => {
    const { script } = busy();
    while (script.now < 1000 && script.waitUntil()) script.now = script.waitUntil();
    expect(script.now).toBeLessThan(1000);
    expect(script.decide()).toHaveProperty('send');
    script.start()();
    script.now += 50;
    script.arrive(1);
    expect(script.decide()).toHaveProperty('send');
  });

  it('keeps to maxInFlight, despite a deadline or a call that hangs', () => {
    const { script } = busy({ maxInFlight: 1 });
    expect(script.decide({ deadline: script.now + 25 })).toEqual({ waitUntil: Infinity });
    script.now += 60_000;
    expect(script.decide()).toEqual({ waitUntil: Infinity });
  });

  it('learns no cost from a failure', () => {
    const { script, end } = busy();
    const before = { ...script.policy.estimate };
    end(1, false);
    expect(script.policy.estimate).toEqual(before);
    expect(script.decide()).toHaveProperty('send');
  });
});

it('stays finite on a clock too coarse to time a call', () => {
  const script = new Script();
  for (let i = 0; i < 200; i++) {
    script.arrive(1 + (i % 3));
    expect(script.decide()).toMatchObject({ size: expect.toSatisfy((rows) => Number.isInteger(rows) && rows >= 1) });
    script.start()(0);
  }
  expect(Object.values(script.policy.estimate).every(Number.isFinite)).toBe(true);
});
