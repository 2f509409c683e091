import type { RequestListener, ServerResponse } from 'node:http';
import { pipeline, Readable } from 'node:stream';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { type HttpHeaders, type HttpReply, lengthOf } from '../../core/message.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Scrape } from '../../telemetry/timings.js';
import type { Offload } from '../large/task.js';
import { Ending } from './ending.js';
import type { HttpInput } from './handler.js';
import { createHandler } from './handler.js';
import type { App } from './pages.js';
import { addPages } from './pages.js';
import { toResponse } from './response.js';
import { routerOf } from './router.js';

/** Everything that one port answers. */
export interface Site {
  /** For a `Request`, with no socket. */
  readonly app: App;
  /** For Node's HTTP server. */
  readonly onRequest: RequestListener;
}

export interface SiteOptions {
  /** A mount's own port, on which only that mount answers. */
  readonly port?: number;
  readonly scrape: Scrape;
  readonly offload: Offload;
}

const SMALL_BODY = 1024;

/** A path that no page can have. */
const PROTOCOL_PATH = /^\/(?!metrics|openapi|ui)/;

export function createSite(runtime: Runtime, { port, scrape, offload }: SiteOptions): Site {
  const app: App = new Hono();
  const handle = createHandler(runtime, offload, port);
  const toProtocols = async (c: Context) => toResponse(await handle(fromRequest(c)));
  const isMounted = (path: string) => routerOf(runtime.deployment, port).isMounted(path);
  if (port === undefined) {
    // What the config puts at a path comes before the gateway's own page there.
    app.use((c, next) => (isMounted(new URL(c.req.url).pathname) ? toProtocols(c) : next()));
    const { contentType } = runtime.env.metrics.registry;
    app.get('/metrics', async (c) => c.body(await scrape(false), 200, { 'content-type': contentType }));
    addPages(app, runtime, () => scrape(true));
  }
  app.all('*', toProtocols);
  const throughApp = getRequestListener(app.fetch, { overrideGlobalObjects: false });

  // The protocols' routes skip the app, whose Request, router and Response are a large part of a small call's cost.
  const onRequest: RequestListener = (incoming, outgoing) => {
    if (!PROTOCOL_PATH.test(incoming.url!)) return void throughApp(incoming, outgoing);
    const ending = new Ending(incoming, outgoing);
    const fail = (error: unknown): void => {
      runtime.env.log.error({ error: (error as Error).name }, 'a reply could not be written');
      outgoing.destroy();
    };
    handle({
      method: incoming.method!,
      target: incoming.url!,
      headers: incoming.headers as HttpHeaders,
      body: incoming,
      onAbort: ending.listen,
      onDelivered: ending.listen,
    }).then((reply) => {
      try {
        send(reply, outgoing);
      } catch (error) {
        fail(error);
      }
    }, fail);
  };
  return { app, onRequest };
}

function send(reply: HttpReply, outgoing: ServerResponse): void {
  const { status, headers, body, tail, stream } = reply;
  const lines = stream ? [] : ['content-length', String(lengthOf(reply))];
  for (const name in headers) if (headers[name] !== undefined) lines.push(name, headers[name]);
  outgoing.writeHead(status, lines);
  if (stream) {
    outgoing.flushHeaders();
    // Either side's failure closes the other, which is all that can be said once the status has gone out.
    pipeline(stream, outgoing, () => undefined);
  } else if (tail) {
    for (const part of [body, ...tail]) outgoing.write(part);
    outgoing.end();
  } else if (body.length > SMALL_BODY) outgoing.end(body);
  // Node joins a body to the headers, for a single plain write, only if it is a string.
  else outgoing.end(body.toString('latin1'), 'latin1');
}

function fromRequest({ req: { raw }, env }: Context): HttpInput {
  const { incoming, outgoing } = (env ?? {}) as Partial<HttpBindings>;
  const { pathname, search } = new URL(raw.url);
  return {
    method: raw.method,
    target: pathname + search,
    headers: Object.fromEntries(raw.headers),
    body: raw.body ? Readable.fromWeb(raw.body) : undefined,
    onDelivered: incoming && outgoing && new Ending(incoming, outgoing).listen,
    onAbort: (listener) => (raw.signal.aborted ? listener() : raw.signal.addEventListener('abort', listener)),
  };
}
