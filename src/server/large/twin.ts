import { systemResolver } from '../../backends/endpoint.js';
import type { Environment } from '../../backends/environment.js';
import { transportOf } from '../../backends/transport.js';
import type { Upstream } from '../../backends/upstream.js';
import { systemClock } from '../../core/clock.js';
import { pinFiles } from '../../core/files.js';
import type { Budget } from '../../core/memory/budget.js';
import { spend } from '../../core/memory/meter.js';
import type { Parcel, Replica } from '../../core/replica.js';
import type { Bounds } from '../../model/bounds.js';
import { Deployment } from '../../runtime/deployment.js';
import { createLog } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';
import type { Channel } from '../channel.js';
import type { Blueprint, MainCalls, ThreadCalls } from './calls.js';

// A deployment on the thread for large requests. It has layers and codecs of its own, and asks the main thread for all
// that a process has only once.

type Main = Channel<MainCalls, ThreadCalls>;
type Labels = Readonly<Record<string, string>>;

let nextId = 0;

export async function twinOf(
  main: Main,
  deployment: number,
  { settings, files, identities }: Blueprint,
  budget: Budget,
  onSend: (parcel: Parcel) => void,
): Promise<Deployment> {
  pinFiles(files);
  const upstreams = new Map<string, Upstream>();
  for (const [name, backend] of Object.entries(settings.backends)) {
    const identity = identities[name];
    const { traits, speak } = await transportOf(backend);
    const describe: Replica['describe'] = (model, selector) => main.call('describe', deployment, name, model, selector);
    // Lookups stay on the main thread, and parcels go by way of a model's bounds.
    const replica = { describe } as Replica;
    upstreams.set(name, {
      settings: backend,
      traits,
      speak,
      replica,
      identity,
      fingerprint: '',
      users: 0,
      isStale: () => false,
      peers: () => [],
    });
  }
  const env: Environment = {
    log: createLog(settings.log.level, { write: (line) => main.tell('log', line) }),
    metrics: metricsOf(main),
    budget,
    clock: systemClock,
    random: Math.random,
    resolve: systemResolver,
    callModel: () => Promise.reject(new Error('local backends run on the main thread')),
  };
  return Deployment.twin(settings, upstreams, env, (model) => ({
    bounds: boundsOver(main, deployment, model, onSend),
    take: (entry) => main.tell('record', deployment, model, entry),
  }));
}

function boundsOver(main: Main, deployment: number, model: string, onSend: (parcel: Parcel) => void): Bounds {
  return {
    load: { requests: 0, bytes: 0 },
    isFull: () => false,
    async admit(bytes) {
      const place = nextId++;
      await main.call('admit', deployment, model, place, bytes);
      return () => main.tell('leave', place);
    },
    async send(parcel, { cancellation, forwarded, trace, deadline }) {
      if (cancellation.reason) throw cancellation.reason;
      const id = nextId++;
      cancellation.onCancel((reason) => main.tell('abort', id, reason));
      // It is copied on its way.
      spend(parcel.bytes);
      onSend(parcel);
      return main.call('send', deployment, model, id, parcel, {
        forwarded,
        trace,
        timeLeftMs: deadline - systemClock.now(),
      });
    },
  };
}

/** Every counter and histogram, as the layers use them. */
function metricsOf(main: Main): Metrics {
  const metric = (name: string) => {
    const count = (labels: Labels, value = 1) => main.tell('count', name, labels, value);
    const labels = (own: Labels) => ({
      inc: (value?: number) => count(own, value),
      observe: (value: number) => count(own, value),
    });
    return { inc: count, observe: count, labels };
  };
  return new Proxy({} as Metrics, { get: (_, name) => metric(String(name)) });
}
