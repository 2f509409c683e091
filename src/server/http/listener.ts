import cluster from 'node:cluster';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer, Server as TlsServer } from 'node:https';
import { type AddressInfo, Server as NetServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ServerSettings } from '../../config/schema.js';
import { Connections } from './connections.js';

/** An open port, of either transport. */
export interface Listener {
  readonly port: number;
  /** Takes up new certificates. */
  update?(settings: ServerSettings): void;
  /** Stops accepting, and resolves once its calls have finished or, after `timeoutMs`, been cut off. */
  close(timeoutMs: number): Promise<void>;
}

/** A drain closes a connection that has been idle this long. A client that was busier may have a request on its way. */
const IDLE_GRACE_MS = 1_000;
const SWEEP_MS = 100;
/** The workers share one port, which is open until the last has closed it. A client sent away sooner would come back. */
const SHARED_PORT_MS = 500;

export async function listenHttp(
  onRequest: RequestListener,
  port: number,
  settings: ServerSettings,
): Promise<Listener> {
  const options = {
    requestTimeout: Math.ceil(settings.bodyTimeout),
    headersTimeout: Math.ceil(Math.min(settings.headersTimeout, settings.bodyTimeout)),
    keepAliveTimeout: Math.ceil(settings.keepAliveTimeout),
    connectionsCheckingInterval: Math.ceil(Math.min(settings.headersTimeout / 4, settings.bodyTimeout / 4, 1000)),
  };
  const tls = tlsOptions(settings);
  const server: Server = tls
    ? createTlsServer(
        {
          ...options,
          ...tls,
          allowHalfOpen: true,
          requestCert: tls.ca !== undefined,
          handshakeTimeout: options.headersTimeout,
        },
        onRequest,
      )
    : createServer(options, onRequest);
  // Or Node would drop a request as soon as its client has finished sending.
  Object.assign(server, { httpAllowHalfOpen: true });
  const connections = new Connections();
  server.on(tls ? 'secureConnection' : 'connection', (socket) => connections.opened(socket));
  server.prependListener('request', (incoming, outgoing) => connections.began(incoming, outgoing));
  await once(server.listen({ port, host: settings.host, backlog: 4096 }), 'listening');
  const patrol = setInterval(() => connections.closeUnread(settings.bodyTimeout), options.connectionsCheckingInterval);
  patrol.unref();

  return {
    port: (server.address() as AddressInfo).port,
    update(next) {
      const renewed = tlsOptions(next);
      if (renewed && server instanceof TlsServer) server.setSecureContext(renewed);
    },
    async close(timeoutMs) {
      // The HTTP server's own `close` would drop idle connections at once.
      const closed = new Promise((resolve) => NetServer.prototype.close.call(server, resolve));
      const cutOff = setTimeout(() => server.closeAllConnections(), timeoutMs);
      if (cluster.isWorker) await Promise.race([closed, sleep(SHARED_PORT_MS)]);
      connections.part();
      // Timers run before sockets are read, and immediates after.
      const sweep = setInterval(() => setImmediate(() => connections.closeIdle(IDLE_GRACE_MS)), SWEEP_MS);
      await closed;
      for (const timer of [sweep, cutOff, patrol]) clearTimeout(timer);
      server.close();
    },
  };
}

export function tlsOptions({ tls }: ServerSettings): { cert: Buffer; key: Buffer; ca?: Buffer } | undefined {
  if (!tls) return undefined;
  const { cert, key, clientCa } = tls;
  return {
    cert: readFileSync(cert),
    key: readFileSync(key),
    ca: clientCa === undefined ? undefined : readFileSync(clientCa),
  };
}
