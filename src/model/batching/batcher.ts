import type { Clock } from '../../core/clock.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import { Recent } from '../../core/recent.js';
import type { BoundLayer, Context, Service } from '../../core/service.js';
import { needing } from '../../core/service.js';
import { totalSize } from '../../core/tensor.js';
import { type CallLimits, rowLimit } from './cut.js';
import { RowsSeen } from './evidence.js';
import { Group } from './group.js';
import { batchKey, rowsOf } from './key.js';
import type { Member } from './member.js';
import type { Packing } from './packing.js';
import { BY_ROWS } from './packing.js';
import type { BatchPolicy, Decision } from './policy.js';
import { type BatchObserver, type CallReason, Runner } from './runner.js';

/** How many batch keys are remembered, along with what their solo calls have shown. */
const MAX_KEYS = 1024;

export interface BatcherOptions extends CallLimits {
  readonly maxInFlight: number;
  readonly policy: BatchPolicy;
  /** By rows, unless this says otherwise. */
  readonly packing?: Packing;
  readonly observer: BatchObserver;
  readonly clock: Clock;
}

/** Owns the queue and the timer. The policy says when to send, and the runner sees each batch through. */
export class Batcher {
  readonly #groups = new Recent<Group>(MAX_KEYS);
  /** The groups that have members. */
  readonly #waiting = new Set<Group>();

  readonly #rowsSeen = new RowsSeen();
  #queuedSize = 0;
  #callsInFlight = 0;
  #sizeInFlight = 0;
  #wakeAt = Infinity;
  #cancelWake: (() => void) | undefined;
  #draining = false;

  readonly #packing: Packing;

  constructor(private readonly options: BatcherOptions) {
    this.#packing = options.packing ?? BY_ROWS;
  }

  readonly layer: BoundLayer = needing('rows', (next) => {
    const { policy, observer, clock } = this.options;
    this.#next = next;
    this.#runner = new Runner(next, policy, observer, clock, this.#packing);
    return this.#submit;
  });

  #next!: Service;
  #runner!: Runner;

  readonly #submit: Service = (request, context) => {
    const rows = request.maxRows === 1 ? undefined : rowsOf(request);
    if (rows === undefined) return this.#next(request, context);
    const group = this.#groupOf(request, context);
    const arrival = this.options.clock.now();
    if (arrival < group.pausedUntil) return this.#next(request, context);

    return new Promise<InferResponse>((resolve, reject) => {
      const size = this.#packing.sizeOf(request, rows);
      const member: Member = {
        request,
        context,
        rows,
        size,
        bytes: totalSize(request.inputs),
        arrival,
        resolve,
        reject,
      };
      group.add(member);
      this.#waiting.add(group);
      this.#queuedSize += size;
      this.options.policy.arrived(arrival);
      context.cancellation.onCancel((reason) => {
        if (group.remove(member)) this.#left(group, size);
        reject(reason);
      });
      // Requests that were read in the same turn of the event loop are decided on together.
      this.#wake(arrival, arrival);
    });
  };

  /** From now on nobody is held back for the sake of a larger batch. */
  drain(): void {
    this.#draining = true;
    this.#dispatch();
  }

  #groupOf(request: InferRequest, context: Context): Group {
    const key = batchKey(request, context);
    return this.#groups.get(key) ?? this.#groups.set(key, new Group(this.#rowsSeen));
  }

  #left(group: Group, size: number): void {
    this.#queuedSize -= size;
    if (group.members.length === 0) this.#waiting.delete(group);
  }

  #wake(at: number, now: number): void {
    if (at >= this.#wakeAt) return;
    this.#cancelWake?.();
    this.#wakeAt = at;
    this.#cancelWake = this.options.clock.after(at - now, () => {
      this.#wakeAt = Infinity;
      this.#cancelWake = undefined;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    for (let group = this.#oldest(); group; group = this.#oldest()) {
      const now = this.options.clock.now();
      const first = group.members[0]!;
      if (now < group.pausedUntil) {
        for (const member of this.#take(group, Infinity, Infinity, now)) {
          this.#next(member.request, member.context).then(member.resolve, member.reject);
        }
        continue;
      }
      const maxRows = Math.min(rowLimit(first.request, first.rows, this.options), Math.floor(group.ceiling.rows));
      // Until a solo call has shown what a reply looks like, all go alone, each when the policy would send a call.
      const isProbe = !group.evidence.allowsSharing(first.request.signature);
      const maxSize = this.#packing.maxSize(maxRows, first);
      const decision = this.#decide(group, maxSize, now);
      if ('waitUntil' in decision) {
        this.#wake(Math.max(decision.waitUntil, now + 0.01), now);
        return;
      }
      const members = this.#take(group, isProbe ? 0 : Math.min(decision.size, maxSize), maxRows, now);
      this.#send(group, members, isProbe ? 'probe' : this.#draining ? 'drain' : decision.send);
    }
  }

  /** Groups take turns by the age of their oldest member, so a rare shape waits no longer than a common one. */
  #oldest(): Group | undefined {
    let oldest: Group | undefined;
    for (const group of this.#waiting) {
      if (!oldest || group.members[0]!.arrival < oldest.members[0]!.arrival) oldest = group;
    }
    return oldest;
  }

  #decide(group: Group, maxSize: number, now: number): Decision {
    if (this.#callsInFlight >= this.options.maxInFlight) return { waitUntil: Infinity };
    if (this.#draining) return { send: 'slot_free', size: maxSize };
    const first = group.members[0]!;
    return this.options.policy.decide({
      now,
      size: group.size,
      callers: group.members.length,
      oldestArrival: first.arrival,
      deadline: first.context.deadline,
      maxSize,
      queuedSize: this.#queuedSize,
      callsInFlight: this.#callsInFlight,
      sizeInFlight: this.#sizeInFlight,
    });
  }

  #take(group: Group, size: number, rows: number, now: number): Member[] {
    const before = group.size;
    const { policy, maxBytes: bytes } = this.options;
    const { fixedMs, perRowMs } = policy.estimate;
    const members = group.takeBatch(this.#packing, {
      size,
      rows,
      bytes,
      spare: perRowMs > 0 ? fixedMs / perRowMs : Infinity,
    });
    this.#left(group, before - group.size);
    for (const { context, arrival } of members) {
      context.trace.queueMs = now - arrival;
      this.options.observer.queued(now - arrival);
    }
    return members;
  }

  #send(group: Group, members: readonly Member[], reason: CallReason): void {
    const size = members.reduce((sum, member) => sum + member.size, 0);
    this.#callsInFlight++;
    this.#sizeInFlight += size;

    void this.#runner.run(group, members, reason).then(() => {
      this.#callsInFlight--;
      this.#sizeInFlight -= size;

      this.#dispatch();
    });
  }
}
