import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/**
 * A scriptable HTTP server on loopback. `handle` gets `{ method, path, headers, bytes, text, json, socket }` and
 * gives `{ status?, headers?, body }`, where a body that is no string or Buffer is sent as JSON. Giving nothing
 * is a 404, and a promise that never settles is a stall. The caller closes it.
 */
export async function openServer(handle, { port = 0, host = '127.0.0.1' } = {}) {
  const requests = [];
  const server = createServer(async (incoming, outgoing) => {
    const bytes = await buffer(incoming).catch(() => Buffer.alloc(0));
    const request = {
      method: incoming.method,
      path: incoming.url,
      headers: incoming.headers,
      socket: incoming.socket,
      bytes,
      text: bytes.toString(),
      get json() {
        return JSON.parse(bytes.toString());
      },
    };
    requests.push(request);
    const { status = 200, headers, body = '' } = (await handle(request)) ?? { status: 404 };
    const isRaw = typeof body === 'string' || body instanceof Uint8Array;
    outgoing.writeHead(status, isRaw ? headers : { 'content-type': 'application/json', ...headers });
    outgoing.end(isRaw ? body : JSON.stringify(body));
  });
  await once(server.listen(port, host), 'listening');
  return {
    url: `http://${host}:${server.address().port}`,
    port: server.address().port,
    requests,
    /** The inference calls, without metadata and health requests. */
    posts: () => requests.filter(({ method }) => method === 'POST'),
    close() {
      server.closeAllConnections();
      return new Promise((resolve) => server.close(resolve));
    },
  };
}

/** The same, closed when the current test ends. */
export async function startServer(handle, options = {}) {
  const server = await openServer(handle, options);
  onTestFinished(server.close);
  return server;
}
