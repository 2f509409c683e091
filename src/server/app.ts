import { Readable } from 'node:stream';
import type { HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { type Context, Hono } from 'hono';
import type { HttpHeaders, HttpReply } from '../core/message.js';
import type { Runtime } from '../gateway/runtime.js';
import { type Arrival, createHandler } from './handler.js';
import { addPages } from './pages.js';

/** The bindings are absent where the app is called through `fetch`, with no socket behind it. */
export type App = Hono<{ Bindings: Partial<HttpBindings> }>;

export interface AppOptions {
  /** A mount's own port, on which only that mount answers. */
  readonly port?: number;
  /** The text of `/metrics`. */
  readonly scrape: () => Promise<string>;
}

export function createApp(runtime: Runtime, { port, scrape }: AppOptions): App {
  const app: App = new Hono();
  const handle = createHandler(runtime, port);
  if (port === undefined) {
    const { contentType } = runtime.env.metrics.registry;
    app.get('/metrics', async (c) => c.body(await scrape(), 200, { 'content-type': contentType }));
    addPages(app, runtime, scrape);
  }
  app.all('*', async (c) => {
    const { incoming, outgoing } = c.env ?? {};
    if (!incoming || !outgoing) return toResponse(await handle(fromRequest(c)));
    // On a socket, Node's own objects are used: making a Request and a Response would double the cost of a call.
    const reply = await handle({
      method: incoming.method!,
      target: incoming.url!.startsWith('/') ? incoming.url! : targetOf(incoming.url!),
      headers: incoming.headers as HttpHeaders,
      body: incoming,
      onClose: (listener) => outgoing.on('close', () => outgoing.writableFinished || listener()),
    });
    const headers = definedHeaders(reply);
    headers['content-length'] = String(reply.body.length);
    outgoing.writeHead(reply.status, headers).end(reply.body);
    return RESPONSE_ALREADY_SENT;
  });
  return app;
}

function fromRequest({ req: { raw } }: Context): Arrival {
  return {
    method: raw.method,
    target: targetOf(raw.url),
    headers: Object.fromEntries(raw.headers),
    body: raw.body ? Readable.fromWeb(raw.body) : undefined,
    onClose: (listener) => raw.signal.addEventListener('abort', listener),
  };
}

function targetOf(url: string): string {
  const { pathname, search } = new URL(url);
  return pathname + search;
}

function toResponse(reply: HttpReply): Response {
  return new Response(reply.body.length > 0 ? reply.body : null, {
    status: reply.status,
    headers: definedHeaders(reply),
  });
}

function definedHeaders({ headers }: HttpReply): Record<string, string> {
  const defined: Record<string, string> = {};
  for (const name in headers) if (headers[name] !== undefined) defined[name] = headers[name];
  return defined;
}
