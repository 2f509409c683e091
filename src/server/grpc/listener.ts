import { once } from 'node:events';
import { createServer as createHttp2Server, type ServerHttp2Session } from 'node:http2';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { createServer as createTlsServer, Server as TlsServer } from 'node:tls';
import { HTTP2_SETTINGS, MAX_SESSION_MEGABYTES, widenWindow } from '../../codecs/grpc/frames.js';
import { CONTENT_TYPE } from '../../codecs/grpc/metadata.js';
import type { HttpHeaders } from '../../core/message.js';
import type { Offload } from '../large/task.js';
import { Wire } from './wire.js';

const MAX_CALLS_PER_CONNECTION = 4_096;

import type { ServerSettings } from '../../config/schema.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type Listener, tlsOptions } from '../http/listener.js';
import { Services } from './services.js';

export interface GrpcListener extends Listener {
  /** Has the health service say whether the gateway is accepting calls. */
  report(): void;
}

/** gRPC on Node's own HTTP/2, so that every message is read within the budget, and TLS works as on the HTTP listeners. */
export async function listenGrpc(
  runtime: Runtime,
  offload: Offload,
  port: number,
  settings: ServerSettings,
): Promise<GrpcListener> {
  const services = new Services(runtime, offload);
  const sessions = new Set<ServerHttp2Session>();
  const http2 = createHttp2Server({
    settings: { ...HTTP2_SETTINGS, maxConcurrentStreams: MAX_CALLS_PER_CONNECTION },
    maxSessionMemory: MAX_SESSION_MEGABYTES,
  });
  http2.on('session', (session) => {
    sessions.add(session);
    widenWindow(session);
    session.once('close', () => sessions.delete(session));
    // Its open streams go on, and the client connects anew for the next.
    session.setTimeout(Math.ceil(settings.keepAliveTimeout), () => session.close());
  });
  http2.on('stream', (stream, headers) => {
    if (headers['content-type']?.startsWith(CONTENT_TYPE)) {
      services.serve(new Wire(stream, headers as HttpHeaders, runtime.deployment.settings.server.bodyTimeout));
    } else stream.on('error', () => undefined).respond({ ':status': 415 }, { endStream: true });
  });
  const inject = (socket: Socket) => void http2.emit('connection', socket);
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
    report: () => services.report(),
    async close(timeoutMs) {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const session of sessions) session.close();
      services.drain();
      const cutOff = setTimeout(() => {
        for (const session of sessions) session.destroy();
        for (const socket of sockets) socket.destroy();
      }, timeoutMs);
      await closed;
      clearTimeout(cutOff);
    },
  };
}
