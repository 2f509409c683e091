import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { createServer as createTlsServer, Server as TlsServer } from 'node:https';
import { type AddressInfo, Server as NetServer } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import type { ServerSettings } from '../config/schema.js';
import type { App } from './app.js';

/** An open port, of either transport. */
export interface Listener {
  readonly port: number;
  /** Takes up new certificates. */
  update?(settings: ServerSettings): void;
  /** Stops accepting, and resolves once its calls have finished or, after `timeoutMs`, been cut off. */
  close(timeoutMs: number): Promise<void>;
}

/** How long a drain leaves idle connections open, so that a request already on its way is read, not reset. */
const IDLE_GRACE_MS = 250;

export async function listenHttp(app: App, port: number, settings: ServerSettings): Promise<Listener> {
  const options = {
    requestTimeout: Math.ceil(settings.bodyTimeout),
    headersTimeout: Math.ceil(Math.min(settings.headersTimeout, settings.bodyTimeout)),
    keepAliveTimeout: Math.ceil(settings.keepAliveTimeout),
    connectionsCheckingInterval: Math.ceil(Math.min(settings.headersTimeout / 4, settings.bodyTimeout / 4, 1000)),
  };
  const onRequest = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const tls = tlsOptions(settings);
  const server: Server = tls
    ? createTlsServer(
        { ...options, ...tls, requestCert: tls.ca !== undefined, handshakeTimeout: options.headersTimeout },
        onRequest,
      )
    : createServer(options, onRequest);
  await once(server.listen({ port, host: settings.host, backlog: 4096 }), 'listening');

  return {
    port: (server.address() as AddressInfo).port,
    update(next) {
      const renewed = tlsOptions(next);
      if (renewed && server instanceof TlsServer) server.setSecureContext(renewed);
    },
    async close(timeoutMs) {
      // The HTTP server's own `close` would drop idle connections at once.
      const closed = new Promise((resolve) => NetServer.prototype.close.call(server, resolve));
      const sweep = setInterval(() => server.closeIdleConnections(), IDLE_GRACE_MS);
      const cutOff = setTimeout(() => server.closeAllConnections(), timeoutMs);
      await closed;
      clearInterval(sweep);
      clearTimeout(cutOff);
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
