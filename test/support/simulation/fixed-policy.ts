import type { BatchPolicy, Decision, QueueState } from '../../../src/model/batching/policy.js';

export interface FixedSettings {
  readonly rows: number;
  readonly waitMs: number;
  readonly inFlight: number;
}

/** A conventional batcher: with a slot free, it sends when the batch is full or has had its wait. */
export class FixedPolicy implements BatchPolicy {
  readonly estimate = { fixedMs: 0, perRowMs: 0, parallelism: 0 };
  private inFlight = 0;
  private freeSince = 0;

  constructor(private readonly settings: FixedSettings) {}

  arrived(): void {}

  decide(state: QueueState): Decision {
    const { rows, waitMs, inFlight } = this.settings;
    if (state.callsInFlight >= inFlight) return { waitUntil: Infinity };
    if (state.size >= rows) return { send: 'full', size: rows };
    // Counting from the free slot lets a fixed wait gather looping clients too.
    const waitUntil = Math.max(state.oldestArrival, this.freeSince) + waitMs;
    return state.now >= waitUntil ? { send: 'waited', size: rows } : { waitUntil };
  }

  started(): void {
    this.inFlight++;
  }

  finished(call: { readonly finishedAt: number }): void {
    if (this.inFlight-- === this.settings.inFlight) this.freeSince = call.finishedAt;
  }
}
