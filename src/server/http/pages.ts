import { readFile } from 'node:fs/promises';
import { Readable } from 'node:stream';
import type { HttpBindings } from '@hono/node-server';
import type { Context, Hono } from 'hono';
import type { ModelList } from '../../../ui/wire.js';
import { jsonText } from '../../codecs/json/write.js';
import { LIGHT_BYTES, weigh } from '../../codecs/weight.js';
import { compose } from '../../console/compose.js';
import { detailOf } from '../../console/detail.js';
import { ifPrompt, profileOf } from '../../console/examples/profile.js';
import { openApiDocument } from '../../console/openapi/document.js';
import { statsOf, trafficOf } from '../../console/stats.js';
import { statusOf } from '../../console/status.js';
import { GatewayError, quote } from '../../core/errors.js';
import { requestIntake } from '../../core/memory/intake.js';
import type { HttpReply } from '../../core/message.js';
import { VERSION } from '../../core/version.js';
import type { Model } from '../../model/model.js';
import type { Call } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';
import { readBody } from './body.js';
import { toResponse } from './response.js';

/** The bindings are absent where the app is called through `fetch`, with no socket behind it. */
export type App = Hono<{ Bindings: Partial<HttpBindings> }>;

/** The same from src and from dist. */
const PACKAGE = new URL('../../../', import.meta.url);

/** By extension: the folder of a static file, and its type. */
const STATIC_FILES: Readonly<Record<string, readonly [folder: string, type: string]>> = {
  html: ['ui', 'text/html; charset=utf-8'],
  css: ['ui', 'text/css; charset=utf-8'],
  svg: ['ui', 'image/svg+xml'],
  js: ['dist/ui', 'text/javascript; charset=utf-8'],
};

const STATIC_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-cache',
};

const DATA_HEADERS = {
  'content-type': 'application/json',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

/** A draft is typed or pasted by a person, and read on the main thread. */
const MAX_DRAFT_BYTES = 4 * 2 ** 20;

/** Adds the OpenAPI documents and the console. Only static files are open; the rest shows a key its own models. */
export function addPages(app: App, runtime: Runtime, scrape: () => Promise<string>): void {
  /** `answer` gives JSON text. */
  const guarded = (answer: (call: Call, c: Context) => Promise<string>) => (c: Context) =>
    runtime
      .handle({
        header: (name) => c.req.header(name),
        answer: async (call) => dataReply(200, await answer(call, c)),
        refuse: ({ status, message }) => dataReply(status, JSON.stringify({ error: message })),
      })
      .then(toResponse);

  app.get(
    '/openapi.json',
    guarded((call) => document(call, call.models(), '.')),
  );
  app.get(
    '/openapi/:file',
    guarded((call, c) => document(call, [call.model(c.req.param('file')!.replace(/\.json$/, ''))], '..')),
  );
  app.get('/ui/api/models', guarded(modelList));
  app.get(
    '/ui/api/models/:model',
    guarded(async (call, c) => JSON.stringify(await detailOf(call.model(c.req.param('model')!), call))),
  );
  app.get(
    '/ui/api/models/:model/status',
    guarded(async (call, c) => JSON.stringify(await statusOf(call.model(c.req.param('model')!), call))),
  );
  app.get(
    '/ui/api/models/:model/shadow',
    guarded(async (call, c) => {
      const { name, settings, records } = call.model(c.req.param('model')!);
      if (!settings.shadow) throw new GatewayError('not_found', `${quote(name)} has no shadow`);
      call.model(settings.shadow.model);
      return JSON.stringify(records!.shadow!.summary());
    }),
  );
  app.post(
    '/ui/api/models/:model/request',
    guarded(async (call, c) => {
      const model = call.model(c.req.param('model')!);
      const limit = Math.min(MAX_DRAFT_BYTES, call.deployment.settings.server.maxBodySize);
      const body = c.env?.incoming ?? Readable.from(c.req.raw.body ?? [], { objectMode: false });
      const draft = await readBody(
        body,
        c.req.header(),
        requestIntake(call.memory, limit, 'a draft'),
        call.cancellation,
      );
      if (weigh(draft) > 2 * LIGHT_BYTES)
        throw new GatewayError('too_large', 'the draft has too many values for the console');
      return JSON.stringify(
        await compose(await profileOf(model, call.deployment), new TextDecoder().decode(draft), isKeyed(call)),
      );
    }),
  );
  for (const [route, read] of Object.entries({ stats: statsOf, traffic: trafficOf })) {
    app.get(
      `/ui/api/${route}`,
      guarded(async (call) => {
        const names = call.models().map(({ name }) => name);
        return JSON.stringify(read(await scrape(), names));
      }),
    );
  }

  // The page's links are relative, so that it works behind a path prefix, and so it has only the one address.
  app.get('/ui', (c) => staticFile(c, 'index.html'));
  app.get('/ui/', (c) => c.redirect('../ui'));
  app.get('/ui/:file', (c) => staticFile(c, c.req.param('file')));
}

function dataReply(status: number, json: string): HttpReply {
  return { status, headers: DATA_HEADERS, body: Buffer.from(json) };
}

async function document(call: Call, models: readonly Model[], root: string): Promise<string> {
  const profiles = await Promise.all(models.map((model) => profileOf(model, call.deployment)));
  return jsonText(await openApiDocument(profiles, { root, keyed: isKeyed(call) }));
}

async function modelList(call: Call): Promise<string> {
  const summaries = call
    .models()
    .map(async (model) => ({ name: model.name, ready: (await ifPrompt(model.ready())) ?? false }));
  const list: ModelList = { version: VERSION, keyed: isKeyed(call), models: await Promise.all(summaries) };
  return JSON.stringify(list);
}

function isKeyed({ deployment }: Call): boolean {
  return deployment.settings.auth !== undefined;
}

async function staticFile(c: Context, name: string): Promise<Response> {
  const [folder, type] = STATIC_FILES[/^[a-z-]+\.(html|css|svg|js)$/.exec(name)?.[1] ?? ''] ?? [];
  const text = folder && (await readFile(new URL(`${folder}/${name}`, PACKAGE), 'utf8').catch(() => undefined));
  if (!text || !type) return c.json({ error: 'the console has no such file' }, 404);
  return c.body(text, 200, { ...STATIC_HEADERS, 'content-type': type });
}
