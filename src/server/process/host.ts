import { collectDefaultMetrics } from 'prom-client';
import type { Settings } from '../../config/schema.js';
import { logIdentities } from '../../runtime/changes.js';
import type { Log } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';
import { type Addresses, GatewayServer, type ServerOptions } from '../gateway.js';
import { printBanner } from './banner.js';
import { tuneHeap } from './heap.js';

/** What serves a config: this process, or several workers. */
export interface Host {
  readonly addresses: Addresses;
  readonly log: Log;
  readonly metrics: Metrics;
  /** Prints the banner. */
  announce(): Promise<void>;
  /** Says whether anything had changed. If it throws, the old config still serves. */
  reload(settings: Settings): Promise<boolean>;
  drain(): Promise<void>;
}

const LISTEN_FAILURES: Readonly<Record<string, string>> = {
  EADDRINUSE: 'the port is in use; stop what holds it, or choose another',
  EACCES: 'this user may not open that port',
  EADDRNOTAVAIL: 'this machine has no such address',
};

/** Serves in this process. */
export async function startHost(settings: Settings, options?: ServerOptions): Promise<Host> {
  const server = await GatewayServer.open(settings, options);
  const { log, metrics } = server.runtime.env;
  logIdentities(server.runtime.deployment, undefined, log);
  collectDefaultMetrics({ register: metrics.registry });
  tuneHeap(server.runtime.env.budget);
  const addresses = await server.listen().catch((error: unknown) => {
    throw explainListen(error);
  });
  return {
    addresses,
    log,
    metrics,
    announce: async () => printBanner(server, addresses),
    reload: (next) => server.reload(next),
    drain: () => server.close(),
  };
}

function explainListen(error: unknown): unknown {
  const { code = '', address, port = 0 } = error as { code?: string; address?: string; port?: number };
  const reason = LISTEN_FAILURES[code];
  return reason ? new Error(`cannot listen on ${address}:${port}: ${reason}`, { cause: error }) : error;
}
