import type { Environment } from '../../backends/environment.js';
import { Cancellation } from '../../core/cancellation.js';
import { GatewayError } from '../../core/errors.js';
import { Account } from '../../core/memory/budget.js';
import type { Bounds } from '../../model/bounds.js';
import type { Deployment } from '../../runtime/deployment.js';
import { Counter } from '../../telemetry/counter.js';
import type { Histogram } from '../../telemetry/histogram.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { MainCalls } from './calls.js';
import { giveAway } from './cargo.js';

/** Does for the thread what only the main one can: it has the queues, the connections, the metrics and the log. */
export class Host {
  readonly deployments = new Map<number, Deployment>();
  /** By task: what pays for its body until the thread has that, whenever its caller leaves. */
  readonly bodies = new Map<number, Account>();
  readonly #places = new Map<number, () => void>();
  readonly #sends = new Map<number, Cancellation>();

  constructor(private readonly env: Environment) {}

  /** Whether it is doing anything for the thread, such as for a shadow after its caller has gone. */
  get isBusy(): boolean {
    return this.#places.size > 0;
  }

  readonly calls: MainCalls = {
    taken: (id) => {
      this.bodies.get(id)?.close();
      this.bodies.delete(id);
    },
    admit: (deployment, model, place, bytes) => {
      this.#places.set(place, this.#bounds(deployment, model).admit(bytes) as () => void);
    },
    leave: (place) => {
      this.#places.get(place)?.();
      this.#places.delete(place);
    },
    send: async (deployment, model, id, parcel, { forwarded, trace, timeLeftMs }) => {
      const cancellation = new Cancellation();
      const memory = new Account(this.env.budget);
      const deadline = this.env.clock.now() + timeLeftMs;
      const context = { cancellation, memory, deadline, forwarded, trace, header: () => undefined, scope: '' };
      this.#sends.set(id, cancellation);
      try {
        const receipt = await this.#bounds(deployment, model).send(parcel, context);
        giveAway(receipt);
        return receipt;
      } finally {
        this.#sends.delete(id);
        memory.close();
      }
    },
    abort: (id, reason) => this.#sends.get(id)?.cancel(reason),
    describe: (deployment, backend, model, selector) =>
      this.#deployment(deployment).upstreams.get(backend)!.replica.describe(model, selector),
    record: (deployment, model, entry) => this.deployments.get(deployment)?.models.get(model)?.records?.take(entry),
    count: (name, labels, value) => {
      const metric = this.env.metrics[name as keyof Metrics] as Counter | Histogram;
      if (metric instanceof Counter) metric.inc(labels, value);
      else metric.observe(labels, value);
    },
    log: (line) => {
      const { level, msg, time: _time, pid: _pid, ...fields } = JSON.parse(line) as Record<string, string>;
      this.env.log[level as 'warn'](fields, msg);
    },
  };

  /** The thread is gone, and what it held is free. */
  release(reason: GatewayError): void {
    for (const place of this.#places.keys()) this.calls.leave(place);
    for (const send of this.#sends.values()) send.cancel(reason);
  }

  #deployment(id: number): Deployment {
    const deployment = this.deployments.get(id);
    if (!deployment) throw new GatewayError('unavailable', 'the config has been replaced');
    return deployment;
  }

  #bounds(deployment: number, model: string): Bounds {
    return this.#deployment(deployment).models.get(model)!.bounds;
  }
}
