import { AggregatorRegistry, type Registry } from 'prom-client';
import { exposition } from '../../telemetry/timings.js';

/** One process's metrics at one moment. */
export type Snapshot = Awaited<ReturnType<Registry['getMetricsAsJSON']>>;

/** Adds up the metrics of several workers. What a worker was last seen to have counted outlives it, so no total falls. */
export class Totals<Worker> {
  readonly #latest = new Map<Worker, Snapshot>();
  #departed: Snapshot = [];

  record(worker: Worker, snapshot: Snapshot): void {
    this.#latest.set(worker, snapshot);
  }

  retire(worker: Worker): void {
    const counts = (this.#latest.get(worker) ?? []).filter(({ type }) => String(type) !== 'gauge');
    this.#latest.delete(worker);
    const merged = AggregatorRegistry.aggregate([this.#departed, counts]);
    // An aggregate's metrics hold their values, so there is nothing to collect.
    this.#departed = merged.getMetricsAsArray() as Snapshot;
  }

  /** The text of `/metrics`. `own` is what the primary itself has counted. */
  text(own: Snapshot, withTimings: boolean): Promise<string> {
    return exposition(AggregatorRegistry.aggregate([own, ...this.#latest.values(), this.#departed]), withTimings);
  }
}
