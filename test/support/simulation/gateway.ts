import type { BatchPolicy, SendReason } from '../../../src/model/batching/policy.js';
import type { SimulatedBackend } from './backend.js';
import type { Random } from './random.js';
import type { Timeline } from './timeline.js';

const MAX_ROWS = 256;
/** The gateway's one thread spends this on reading a request, and as much on answering it. */
const REQUEST_CPU_MS = 0.02;
/** Likewise on sending a backend call, and on reading its reply. */
const CALL_CPU_MS = 0.06;

interface Caller {
  readonly arrival: number;
  readonly end: (answered: boolean) => void;
}

export interface SentCall {
  readonly at: number;
  readonly rows: number;
  readonly reason: SendReason;
  /** Calls in flight, this one included. */
  readonly inFlight: number;
  /** How long its oldest caller stayed queued after the backend's latest reply. */
  readonly heldMs: number;
}

/** Drives a policy as the batcher does, on one busy thread with coarse timers. */
export class SimulatedGateway {
  readonly calls: SentCall[] = [];
  private readonly queue: Caller[] = [];
  private callsInFlight = 0;
  private rowsInFlight = 0;
  private busyUntil = 0;
  private repliedAt = 0;
  private turnPending = false;
  private wakeAt = Infinity;

  constructor(
    private readonly policy: BatchPolicy,
    private readonly backend: SimulatedBackend,
    private readonly timeoutMs: number,
    private readonly timeline: Timeline,
    private readonly random: Random,
  ) {}

  request(end: (answered: boolean) => void): void {
    this.spend(REQUEST_CPU_MS, () => {
      this.queue.push({ arrival: this.timeline.now, end });
      this.policy.arrived(this.timeline.now);
      if (this.turnPending) return;
      this.turnPending = true;
      this.spend(0, () => {
        this.turnPending = false;
        this.dispatch();
      });
    });
  }

  spend(cpuMs: number, then: () => void): void {
    this.busyUntil = Math.max(this.busyUntil, this.timeline.now) + cpuMs;
    this.timeline.at(this.busyUntil, then);
  }

  private dispatch(): void {
    const { queue } = this;
    const { now } = this.timeline;
    while (queue.length > 0 && queue[0]!.arrival + this.timeoutMs <= now) queue.shift()!.end(false);
    while (queue.length > 0) {
      const decision = this.policy.decide({
        now,
        size: queue.length,
        callers: queue.length,
        oldestArrival: queue[0]!.arrival,
        deadline: queue[0]!.arrival + this.timeoutMs,
        maxSize: MAX_ROWS,
        queuedSize: queue.length,
        callsInFlight: this.callsInFlight,
        sizeInFlight: this.rowsInFlight,
      });
      if ('send' in decision) this.send(queue.splice(0, Math.max(1, decision.size)), decision.send);
      else {
        this.wake(decision.waitUntil);
        return;
      }
    }
    this.wakeAt = Infinity;
  }

  /** Timers count whole milliseconds and fire up to one late. */
  private wake(time: number): void {
    if (time === this.wakeAt) return;
    this.wakeAt = time;
    if (time === Infinity) return;
    this.timeline.after(Math.max(1, Math.ceil(time - this.timeline.now)) + this.random.uniform(), () => {
      if (time === this.wakeAt) this.dispatch();
    });
  }

  private send(callers: readonly Caller[], reason: SendReason): void {
    // A real clock has moved on since the decision.
    const startedAt = this.timeline.now + 1e-6;
    const rows = callers.length;
    const heldMs = this.timeline.now - Math.max(callers[0]!.arrival, this.repliedAt);
    this.calls.push({ at: startedAt, rows, reason, inFlight: ++this.callsInFlight, heldMs });
    this.rowsInFlight += rows;
    this.policy.started(startedAt, rows);
    const reply = (): void => {
      const finishedAt = this.timeline.now;
      this.callsInFlight--;
      this.rowsInFlight -= rows;
      this.repliedAt = finishedAt;
      this.policy.finished({ startedAt, finishedAt, size: rows, callers: rows, ok: true });
      this.dispatch();
      for (const { arrival, end } of callers) {
        this.spend(REQUEST_CPU_MS, () => end(finishedAt <= arrival + this.timeoutMs));
      }
    };
    this.spend(CALL_CPU_MS, () => this.backend.call(rows, () => this.spend(CALL_CPU_MS, reply)));
  }
}
