import cluster from 'node:cluster';
import type { Channel } from '../channel.js';
import { channelTo, type PrimaryCalls, type WorkerCalls } from './channel.js';
import { type Host, startHost } from './host.js';

// A worker process. It reads no config of its own, and node:cluster ends it when the primary is gone.

let host: Host | undefined;

const primary: Channel<PrimaryCalls, WorkerCalls> = channelTo(cluster.worker!, {
  async start(settings) {
    host = await startHost(settings, { scrape: (withTimings) => primary.call('scrape', withTimings) });
    return host.addresses;
  },
  announce: () => host!.announce(),
  reload: (settings) => host!.reload(settings),
  snapshot: () => host!.metrics.registry.getMetricsAsJSON(),
});

async function drain(): Promise<void> {
  await host?.drain();
  process.exit(0);
}

// A terminal or a service manager signals the whole group. So a repeat is not urgent here, and SIGHUP is the primary's.
process.on('SIGTERM', drain).on('SIGINT', drain);
process.on('SIGHUP', () => undefined);
await primary.call('hello');
