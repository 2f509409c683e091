import { describe, expect, it } from 'vitest';
import { startGateway } from '../../../test/support/gateway.js';

const STATIC_ROUTES = ['/metrics', '/ui', '/ui/', '/ui/:file', '/*'];
const MINE = 'my "model" \\ 100%';
const KEY = { 'x-api-key': 'limited' };
const REQUEST = `/ui/api/models/${encodeURIComponent(MINE)}/request`;
const draft = (entry, protocol = 'v2') => ({ protocol, base: 'http://127.0.0.1:1/prefix', entry });

function start() {
  return startGateway({
    backends: { b: { type: 'onnx', path: 'test/fixtures/onnx/double.onnx' } },
    models: {
      [MINE]: { backend: 'b', batching: true, fallback: 'hidden', shadow: { model: 'twin' } },
      twin: { backend: 'b' },
      hidden: { backend: 'b' },
    },
    auth: { keys: [{ key: 'limited', models: [MINE, 'twin'] }] },
    server: { maxBodySize: '1KiB' },
  });
}

describe('the pages', () => {
  it('show nothing without a key, and a key only its own models', async () => {
    const { server, send } = await start();
    const routes = server.app.routes.filter(({ path }) => !STATIC_ROUTES.includes(path));
    expect(routes.length).toBeGreaterThanOrEqual(6);
    for (const { method, path } of routes) {
      const body = method === 'POST' ? draft({ row: '{"x":[1]}' }) : undefined;
      const at = (name) => path.replace(':model', name).replace(':file', `${name}.json`);
      expect((await send(method, at(encodeURIComponent(MINE)), body)).status, path).toBe(401);
      const reply = await send(method, at(encodeURIComponent(MINE)), body, KEY);
      expect(reply.status, path).toBe(200);
      expect(reply.text, path).not.toMatch(/hidden|limited/);
      if (path.includes(':')) expect((await send(method, at('hidden'), body, KEY)).status, path).toBe(403);
    }
  });

  it("serve the console's own files, and no others, under a strict policy", async () => {
    const { get } = await start();
    const page = await get('/ui');
    expect(page.headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/);
    expect((await get('/ui/page.css')).headers['content-type']).toContain('text/css');
    expect((await get('/ui/')).headers.location).toBe('../ui');
    for (const name of ['tsconfig.json', '..%2Findex.js', 'missing.js']) {
      expect((await get(`/ui/${name}`)).status, name).toBe(404);
    }
  });

  it('count requests, failures and batches', async () => {
    const { get, post } = await start();
    for (const body of [[{ x: [1] }, { x: [2] }], { y: 1 }]) await post(`/json/${encodeURIComponent(MINE)}`, body, KEY);
    const [[name, released]] = (await get('/ui/api/stats', KEY)).json;
    expect([name, released]).toMatchObject([MINE, { requests: 2, failures: 1, batches: 1, batchRows: 2 }]);
    expect(released.latency.at(-1)).toEqual([30, 2]);

    const { isConfigRejected, totals } = (await get('/ui/api/traffic', KEY)).json;
    expect(isConfigRejected).toBe(false);
    expect(totals[0]).toMatchObject({ model: MINE, part: '', failures: 1, batches: 1, batchRows: 2 });
    expect(totals[0].latency.reduce((sum, [, count]) => sum + count, 0)).toBe(2);
  });

  it('compose a request with no socket too, and name the cause where they cannot', async () => {
    const { post, server } = await start();
    const body = JSON.stringify(draft({ row: '{"x":[1.5]}' }, 'mlflow'));
    const composed = await (await server.app.request(REQUEST, { method: 'POST', body, headers: KEY })).json();
    expect(composed.body).toBe('{"inputs":[[1.5]]}');
    expect(composed.curl).toContain('http://127.0.0.1:1/prefix/mlflow/');
    for (const [sent, status, cause] of [
      [draft({ row: '{"y":[1],"z":2}' }), 400, '"x"'],
      [draft({ row: '1' }, 'soap'), 400, 'protocol'],
      ['{', 400, 'entry'],
      [draft({ row: ' '.repeat(2000) }), 413, 'limit'],
    ]) {
      const reply = await post(REQUEST, sent, KEY);
      expect([reply.status, reply.json.error]).toEqual([status, expect.stringContaining(cause)]);
    }
  });
});
