import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { createServer as createTlsServer, Server as TlsServer } from 'node:tls';
import { ServerCredentials } from '@grpc/grpc-js';
import type { ServerSettings } from '../../config/schema.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type Listener, tlsOptions } from '../http/listener.js';
import { Services } from './services.js';

export interface GrpcListener extends Listener {
  /** Has the health service say that a drain has begun. */
  unready(): void;
}

/** The port is Node's own and grpc-js gets its connections, so that TLS works just as on the HTTP listeners. */
export async function listenGrpc(runtime: Runtime, port: number, settings: ServerSettings): Promise<GrpcListener> {
  const services = new Services(runtime);
  const injector = services.server.createConnectionInjector(ServerCredentials.createInsecure());
  const inject = (socket: Socket) => injector.injectConnection(socket);
  const tls = tlsOptions(settings);
  const handshakeTimeout = Math.ceil(settings.headersTimeout);
  const server = tls
    ? createTlsServer({ ...tls, requestCert: tls.ca !== undefined, ALPNProtocols: ['h2'], handshakeTimeout }, inject)
    : createServer(inject);
  server.on('tlsClientError', (_, socket: Socket) => socket.destroy());

  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => {
    sockets.add(socket.setNoDelay());
    socket.once('close', () => sockets.delete(socket));
  });
  await once(server.listen({ port, host: settings.host, backlog: 4096 }), 'listening');

  return {
    port: (server.address() as AddressInfo).port,
    update(next) {
      const renewed = tlsOptions(next);
      if (renewed && server instanceof TlsServer) server.setSecureContext(renewed);
    },
    unready: () => services.report('NOT_SERVING'),
    async close(timeoutMs) {
      const closed = new Promise((resolve) => server.close(resolve));
      services.server.tryShutdown(() => undefined);
      services.drain();
      const cutOff = setTimeout(() => {
        services.server.forceShutdown();
        for (const socket of sockets) socket.destroy();
      }, timeoutMs);
      await closed;
      clearTimeout(cutOff);
    },
  };
}
