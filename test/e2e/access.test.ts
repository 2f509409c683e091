import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DIALECTS } from '../../src/protocols/derived.js';
import { FakeClock } from '../support/clock.js';
import { startGateway, startModel } from '../support/gateway.js';
import { client } from '../support/http.js';
import { makeCertificates } from '../support/tls.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2 } from '../support/v2.js';

const INFER = '/v2/models/m/infer';
const ROW = rowsRequest([[1]]);

async function startLocked() {
  const fake = await startV2(doubling, { metadata: DOUBLING_METADATA });
  const gateway = await startGateway({
    backends: { b: fake.backend },
    models: { mine: { backend: 'b' }, secret: { backend: 'b', cache: true } },
    mounts: DIALECTS.map(({ name }) => ({ path: `/old-${name}`, protocol: name, model: 'secret' })),
    auth: { keys: [{ key: 'narrow', models: ['mine'] }, { key: 'wide' }] },
  });
  return { fake, gateway };
}

/** Every route of every protocol, aimed at `secret`: at the root, under its own mount and under a configured one. */
function* everyRoute(gateway) {
  const fill = (path) => path.replace(/\{model\}|:model\S*/, 'secret').replace(/\{\w+\}|:\w+\{.*|\*/g, '1');
  for (const {
    name,
    http: { routes },
  } of DIALECTS) {
    for (const { methods, path } of routes) {
      for (const base of ['', `/${name}/secret`, `/old-${name}`]) {
        for (const method of methods) yield { method, template: path, path: `${base}${fill(path)}?model_name=secret` };
      }
    }
  }
  for (const { method, path } of gateway.server.app.routes) {
    yield { method: method === 'ALL' ? 'GET' : method, template: path, path: fill(path) };
  }
}

const call = (gateway, { method, path }, headers) =>
  gateway.send(method, path, method === 'GET' ? undefined : '{}', headers);

describe('API keys', () => {
  test('no route is open without one but the health probes, the metrics and static files', async () => {
    const { gateway, fake } = await startLocked();
    const open = new Set();
    for (const route of everyRoute(gateway)) {
      const { status, text } = await call(gateway, route, {});
      if (status !== 401) open.add(`${route.method} ${route.template}`);
      if (route.template !== '/metrics') expect(text, route.path).not.toMatch(/mine|secret/);
    }
    expect([...open].filter((route) => !route.startsWith('GET /ui') || route.includes('/api')).sort()).toEqual(
      [
        '/',
        '/health',
        '/health/ping',
        '/live',
        '/metrics',
        '/ping',
        '/ready',
        '/seldon/{namespace}/{model}/live',
        '/seldon/{namespace}/{model}/ready',
        '/v2/health/live',
        '/v2/health/ready',
      ].map((path) => `GET ${path}`),
    );
    expect(fake.posts()).toEqual([]);
  });

  test('a key for one model reaches no other, nor its cached answers, nor its name in a listing', async () => {
    const { gateway, fake } = await startLocked();
    expect((await gateway.post('/v2/models/secret/infer', ROW, { 'x-api-key': 'wide' })).status).toBe(200);
    const narrow = { authorization: 'Bearer narrow' };
    expect((await gateway.post('/v2/models/secret/infer', ROW, narrow)).status).toBe(403);
    for (const route of everyRoute(gateway)) {
      const { status, text } = await call(gateway, route, narrow);
      if (status < 400 && route.template !== '/metrics') expect(text, route.path).not.toContain('secret');
    }
    expect(fake.posts()).toHaveLength(1);
    expect((await gateway.get('/v2/models', narrow)).json).toEqual({ models: ['mine'] });
    expect((await gateway.post('/v2/models/absent/infer', ROW, narrow)).status).toBe(403);
    expect((await gateway.post('/v2/models/mine/infer', ROW, narrow)).status).toBe(200);
  });

  test("a wrong key is a 401 in the caller's own shape", async () => {
    const { gateway } = await startLocked();
    const { status, headers, json } = await gateway.post('/mlflow/mine/invocations', {}, { 'x-api-key': 'narro' });
    expect([status, headers['www-authenticate'], json.error_code]).toEqual([401, 'Bearer', 'UNAUTHENTICATED']);
  });

  test('a rate limit holds per key, and refills', async () => {
    const clock = new FakeClock();
    const keys = [{ key: 'slow', rateLimit: { perSecond: 0.5, burst: 2 } }, { key: 'free' }];
    const config = { backends: { b: (await startV2()).backend }, models: { m: { backend: 'b' } }, auth: { keys } };
    const gateway = await startGateway(config, { clock });
    const infer = (key) => gateway.post(INFER, ROW, { 'x-api-key': key });
    const replies = [await infer('slow'), await infer('slow'), await infer('slow'), await infer('free')];
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 429, 200]);
    expect(replies[2].headers['retry-after']).toBe('2');
    await clock.advance(2000);
    expect([(await infer('slow')).status, (await infer('slow')).status]).toEqual([200, 429]);
  });
});

describe('what crosses the gateway', () => {
  test.each([false, true])('only allow-listed headers do, in either direction (batching: %s)', async (batching) => {
    const headers = { 'set-cookie': 'a=1', 'x-internal': 'host-7', 'x-unit': 'cm' };
    const fake = await startV2((request) => ({ headers, body: doubling(request) }));
    const backend = {
      ...fake.backend,
      headers: { Authorization: 'Bearer own' },
      forwardHeaders: ['x-tenant'],
      replyHeaders: ['x-unit'],
    };
    const gateway = await startModel(backend, { batching }, { auth: { keys: [{ key: 'k' }] } });
    const reply = await gateway.post(INFER, ROW, {
      authorization: 'Bearer k',
      'x-api-key': 'k',
      cookie: 'b=2',
      'x-tenant': 't',
    });
    const [{ headers: sent }] = fake.posts();
    expect([sent.authorization, sent['x-tenant'], sent['x-api-key'], sent.cookie]).toEqual([
      'Bearer own',
      't',
      undefined,
      undefined,
    ]);
    expect(Object.keys(headers).filter((name) => name in reply.headers)).toEqual(['x-unit']);
  });

  test("a backend's refusal of the gateway's own credentials is a 502", async () => {
    const fake = await startV2(() => ({ status: 401, body: { error: 'token s3cret has expired' } }));
    const { status, text } = await (await startModel(fake.backend)).post(INFER, ROW);
    expect([status, text.includes('s3cret')]).toEqual([502, false]);
  });

  test('stack traces do not reach the caller of a translated route', async () => {
    const error =
      'Traceback (most recent call last):\n  File "/srv/model.py", line 3, in predict\n    run()\nValueError: too cold';
    const fake = await startV2(() => ({ status: 500, body: { error } }));
    const { status, json } = await (await startModel(fake.backend)).post('/v1/models/m:predict', { instances: [[1]] });
    expect([status, json.error]).toEqual([502, 'the backend says: ValueError: too cold']);
  });

  test('neither secrets nor payloads reach the logs', async () => {
    const fake = await startV2(({ inputs }) => ({ status: 500, body: { error: `cannot take ${inputs[0].data}` } }));
    const gateway = await startModel(
      { ...fake.backend, headers: { authorization: 'Bearer s3cret-backend' } },
      { batching: true },
      { auth: { keys: [{ key: 's3cret-key', name: 'team' }] }, log: { level: 'debug', access: true } },
    );
    const key = { 'x-api-key': 's3cret-key' };
    await gateway.post('/v1/models/m:predict?q=s3cret', { instances: ['s3cret-row'] }, key);
    await gateway.post('/v1/models/m:predict', '{"instances": s3cret', key);
    await gateway.post('/v1/models/s3cret:predict', {}, key);
    await gateway.post('/v1/models/m:predict', {}, { 'x-api-key': 's3cret-wrong' });
    expect(gateway.logs.map(({ status, key }) => [status, key])).toEqual([
      [502, 'team'],
      [400, 'team'],
      [404, 'team'],
      [401, undefined],
    ]);
    expect(JSON.stringify(gateway.logs)).not.toContain('s3cret');
  });
});

describe('TLS', () => {
  async function post(url, connect) {
    const http = client(url, { connect });
    onTestFinished(http.close);
    return (await http.post(INFER, ROW)).status;
  }

  test('on the listener, with client certificates where an authority is named', async () => {
    const { ca, server, pem } = makeCertificates();
    const { backend } = await startV2();
    const plain = await startModel(backend, {}, { server: { tls: server } });
    expect(await post(plain.url, { ca: pem.ca })).toBe(200);
    await expect(post(plain.url.replace('https', 'http'), {})).rejects.toThrow();

    const mutual = await startModel(backend, {}, { server: { tls: { ...server, clientCa: ca } } });
    expect(await post(mutual.url, { ca: pem.ca, ...pem.client })).toBe(200);
    await expect(post(mutual.url, { ca: pem.ca })).rejects.toThrow();
    await expect(post(mutual.url, { ca: pem.ca, ...makeCertificates().pem.client })).rejects.toThrow();
  });

  test('a reload takes up a new certificate', async () => {
    const [before, after] = [makeCertificates(), makeCertificates()];
    const config = { backends: { b: (await startV2()).backend }, models: { m: { backend: 'b' } } };
    const gateway = await startGateway({ ...config, server: { tls: before.server } });
    await gateway.reload({ ...config, server: { tls: after.server } });
    expect(await post(gateway.url, { ca: after.pem.ca })).toBe(200);
  });

  test('toward a backend, which is verified and shown a client certificate', async () => {
    const { ca, client: own, pem } = makeCertificates();
    const options = { ...pem.server, ca: readFileSync(ca), requestCert: true };
    const server = createServer(options, (_, response) => response.end(JSON.stringify(doubling(ROW))));
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => void server.close().closeAllConnections());
    const statusWith = async (tls) => {
      const gateway = await startModel({ type: 'v2', url: `https://127.0.0.1:${server.address().port}`, tls });
      return (await gateway.post(INFER, ROW)).status;
    };
    expect(await statusWith({ ca, ...own })).toBe(200);
    expect(await statusWith({ ca })).toBe(502);
    expect(await statusWith({ ca: makeCertificates().ca, ...own })).toBe(502);
  });
});
