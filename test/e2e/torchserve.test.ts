import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { readForm, writeMultipart } from '../../src/codecs/form.js';
import { crowdGate } from '../support/batching.js';
import { startGateway, startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2, tensor } from '../support/v2.js';

const { exchanges } = JSON.parse(
  readFileSync(new URL('../fixtures/recorded/torchserve.json', import.meta.url), 'utf8'),
);
const typed = (type) => (type ? { 'content-type': type } : {});
const bodyOf = ({ body, bodyBase64 }) => Buffer.from(body ?? bodyBase64 ?? '', bodyBase64 ? 'base64' : 'utf8');
const recorded = (name) => {
  const { reply } = exchanges[name];
  return { status: reply.status, headers: typed(reply.contentType), body: bodyOf(reply) };
};
const onnx = (name) => ({ type: 'onnx', path: `test/fixtures/onnx/${name}.onnx` });
const multipart = (...parts) => writeMultipart(parts.map((part) => ({ ...part, body: Buffer.from(part.body) })));
const FORM = typed('application/x-www-form-urlencoded');
const FILE = Buffer.from([0xff, 0, 1, 0xfe]);

/** As the real one does, it labels no success. */
const double = ({ json }) => ({ body: JSON.stringify(json.map((value) => 2 * value)) });

async function startTorchserve(handle = double, options = {}) {
  const server = await startServer((request) => (request.path === '/ping' ? recorded('ping') : handle(request)));
  return { ...server, backend: { type: 'torchserve', url: server.url, ...options } };
}

describe('a TorchServe caller and a tensor backend', () => {
  it.each([
    ['POST', '/predictions/m'],
    ['PUT', '/predictions/m'],
    ['POST', '/predictions/m/1.0'],
    ['POST', '/models/m/invoke'],
    ['POST', '/torchserve/m/invocations'],
  ])('sends one item and gets one, by %s %s', async (method, path) => {
    const gateway = await startModel(onnx('double'));
    expect((await gateway.send(method, path, [1, 2.5])).text).toBe('[2.0,5.0]');
  });

  it.each([
    ['a raw body with no type', '[1,2.5]', {}],
    ['JSON that curl labels as a form', '[1,2.5]', FORM],
    ['a data field', 'data=%5B1%2C2.5%5D', FORM],
    ['a body field', 'body=%5B1%2C2.5%5D', FORM],
    ['JSON under data', '{"data":[1,2.5]}', typed('application/json')],
    ["JSON under the input's name", '{"x":[1,2.5]}', typed('application/json')],
    ['a multipart file', ...(({ body, headers }) => [body, headers])(multipart({ name: 'data', body: '[1,2.5]' }))],
  ])('reads %s', async (_, body, headers) => {
    const gateway = await startModel(onnx('double'));
    expect((await gateway.post('/predictions/m', body, headers)).text).toBe('[2.0,5.0]');
  });

  it('answers the instances envelope with predictions', async () => {
    const gateway = await startModel(onnx('double'));
    const reply = await gateway.post('/predictions/m', bodyOf(exchanges.instances.request), typed('application/json'));
    expect(reply.json).toEqual(JSON.parse(exchanges.instances.reply.body));
    expect((await gateway.post('/predictions/m', { instances: [{ data: [1] }] })).json).toEqual({ predictions: [[2]] });
  });

  it('writes a lone string without quotes', async () => {
    const gateway = await startModel(onnx('text'));
    expect((await gateway.post('/predictions/m', 'say "hé"', typed('text/plain'))).text).toBe('say "hé"');
  });

  it('writes several outputs by name', async () => {
    const gateway = await startModel(onnx('sklearn_strings'));
    const { json } = await gateway.post('/predictions/m', [5.1, 3.5, 1.4, 0.2]);
    expect(Object.values(json)).toEqual(['setosa', [expect.closeTo(1, 1), expect.closeTo(0, 1), expect.closeTo(0, 1)]]);
  });

  it('takes the model from a form field', async () => {
    const gateway = await startGateway({
      backends: { numbers: onnx('double'), text: onnx('text') },
      models: { a: { backend: 'numbers' }, b: { backend: 'text' } },
    });
    expect((await gateway.post('/invocations', 'model_name=b&data=hi', FORM)).text).toBe('hi');
  });

  it('shares backend calls between items', async () => {
    const crowd = crowdGate();
    const v2 = await startV2((request) => crowd.pass(doubling(request)), { metadata: DOUBLING_METADATA });
    const gateway = await startModel(v2.backend, { batching: { maxInFlight: 1 } });
    crowd.gather(gateway, 12);
    const items = Array.from({ length: 12 }, (_, at) => [at, 0.5]);
    const replies = await Promise.all(items.map((item) => gateway.post('/predictions/m', item)));
    expect(replies.map(({ json }) => json)).toEqual(items.map(([at]) => [2 * at, 1]));
    expect(v2.posts().length).toBeLessThan(items.length);
  });

  it.each([
    ['/predictions/missing', '[1]', 404, 'ModelNotFoundException', 'missing'],
    ['/predictions/m/9.0', '[1]', 404, 'ModelNotFoundException', '9.0'],
    ['/predictions/m', '[1,', 400, 'BadRequestException', 'JSON'],
    ['/predictions/m', '["a"]', 400, 'BadRequestException', '"a"'],

    ['/predictions/m/1/more', '[1]', 400, 'BadRequestException', '/more'],
    ['/torchserve/m/invocations?top=3', '[1]', 400, 'BadRequestException', '"top"'],
    ['/explanations/m', '[1]', 501, 'InternalServerException', 'explain'],
    ['/wfpredict/m', '[1]', 501, 'InternalServerException', 'workflow'],
  ])('refuses %s with %s', async (path, body, code, type, cause) => {
    const gateway = await startModel(onnx('double'));
    const { status, json } = await gateway.post(path, body, typed('application/json'));
    expect({ status, ...json }).toEqual({ status: code, code, type, message: expect.stringContaining(cause) });
  });

  it('refuses a repeated field, of which TorchServe would keep only the last', async () => {
    const gateway = await startModel(onnx('text'));
    expect((await gateway.post('/predictions/m', 'data=a&data=b', FORM)).json.message).toContain('twice');
  });

  it('answers ping, and lists and describes the models', async () => {
    const gateway = await startGateway({
      backends: { b: onnx('double') },
      models: { c: { backend: 'b' }, a: { backend: 'b', version: '2.1' }, b: { backend: 'b' } },
    });
    expect((await gateway.get('/ping')).json).toEqual(JSON.parse(exchanges.ping.reply.body));
    const page = (await gateway.get('/models?limit=2')).json;
    expect(page.models.map(({ modelName }) => modelName)).toEqual(['a', 'b']);
    expect((await gateway.get(`/models?next_page_token=${page.nextPageToken}`)).json).toEqual({
      models: [{ modelName: 'c', modelUrl: 'c' }],
    });
    for (const path of ['/models/a', '/models/a/2.1', '/models/a/all']) {
      expect((await gateway.get(path)).json).toMatchObject([{ modelVersion: '2.1', workers: [{ status: 'READY' }] }]);
    }
    expect((await gateway.get('/models/a/3')).status).toBe(404);
    expect((await gateway.send('DELETE', '/models/a')).status).toBe(405);
  });
});

describe('a TorchServe caller and TorchServe', () => {
  const modelOf = ({ path }) => /(double|describe|quadruple)/.exec(path)?.[1];
  const calls = Object.entries(exchanges).filter(
    ([, { setup, request }]) => !setup && request.method !== 'GET' && modelOf(request),
  );

  async function replay(name, model) {
    const { request } = exchanges[name];
    const torchserve = await startTorchserve(() => recorded(name));
    const gateway = await startGateway({
      backends: { b: torchserve.backend },
      models: { [modelOf(request)]: { backend: 'b', ...model } },
    });
    const reply = await gateway.send(request.method, request.path, bodyOf(request), typed(request.contentType));
    return { reply, seen: torchserve.posts() };
  }

  it.each(calls)('relays "%s" both ways unchanged', async (name, { request, reply: expected }) => {
    const { reply, seen } = await replay(name, {});
    expect([reply.status, reply.text]).toEqual([expected.status, expected.body]);
    expect(seen.map(({ path, bytes, headers }) => [path, bytes, headers['content-type']])).toEqual([
      [request.path.replace('/invocations', '/models/double/invoke'), bodyOf(request), request.contentType],
    ]);
  });

  it.each(calls.filter(([, { reply }]) => reply.status === 200))(
    'gives the same answer to "%s" when it reads the values',
    async (name, { reply: expected }) => {
      expect((await replay(name, { cache: true })).reply.text).toBe(expected.body);
    },
  );

  describe.each(['/predictions/m', '/explanations/m', '/wfpredict/m'])('%s, when it reads the values,', (path) => {
    async function seenFor(body, headers) {
      const torchserve = await startTorchserve(() => ({ body: 'done' }));
      const gateway = await startModel(torchserve.backend, { cache: true });
      expect((await gateway.post(path, body, headers)).text).toBe('done');
      const [seen] = torchserve.posts();
      expect(seen.path).toBe(path);
      return seen;
    }
    const partsOf = ({ headers, bytes }) => readForm({ headers, body: bytes });

    it('carries a raw file', async () => {
      expect((await seenFor(FILE, {})).bytes).toEqual(FILE);
    });

    it('carries JSON', async () => {
      const body = { text: 'hi', ids: [1, 2], options: { top: null }, file: { b64: '/wA=' } };
      expect((await seenFor(body, {})).json).toEqual(body);
    });

    it('carries a form', async () => {
      expect(await partsOf(await seenFor('data=h%C3%A9', FORM))).toMatchObject([
        { name: 'data', body: Buffer.from('hé') },
      ]);
    });

    it('carries multipart', async () => {
      const parts = [
        { name: 'data', body: FILE, mediaType: 'audio/wav' },
        { name: 'language', body: Buffer.from('fr') },
      ];
      const { body, headers } = writeMultipart(parts);
      expect(await partsOf(await seenFor(body, headers))).toMatchObject(parts);
    });
  });

  it("relays the path after the version, under the backend's name for the model", async () => {
    const torchserve = await startTorchserve();
    const gateway = await startModel(torchserve.backend, { upstreamModel: 'real', cache: true });
    expect((await gateway.post('/predictions/m/1.0/v1/chat', [1])).json).toEqual([2]);
    expect(torchserve.posts()[0].path).toBe('/predictions/real/1.0/v1/chat');
    expect((await gateway.post('/predictions/m/1.0/..%2F..%2Fother', [1])).status).toBe(400);
    expect(torchserve.posts()).toHaveLength(1);
  });

  it('keeps the word that the json envelope has for explanations', async () => {
    const torchserve = await startTorchserve(() => recorded('instances, explain'), { envelope: 'json' });
    const gateway = await startModel(torchserve.backend, { cache: true });
    const { request, reply } = exchanges['instances, explain'];
    expect((await gateway.post('/explanations/m', JSON.parse(request.body))).json).toEqual(JSON.parse(reply.body));
  });
});

describe('another caller and TorchServe', () => {
  it('fans rows out, a few at a time, and rejoins them in order', async () => {
    let running = 0;
    let peak = 0;
    const torchserve = await startTorchserve(async (request) => {
      peak = Math.max(peak, ++running);
      await sleep(10 + (request.json[0] % 3) * 5);
      running--;
      return double(request);
    });
    const gateway = await startModel(torchserve.backend);
    const rows = Array.from({ length: 40 }, (_, at) => [at, 1]);
    const { json } = await gateway.post('/v2/models/m/infer', rowsRequest(rows));
    expect(json.outputs).toMatchObject([{ shape: [40, 2], data: rows.flat().map((value) => 2 * value) }]);
    expect(peak).toBeGreaterThan(1);
    expect(peak).toBeLessThanOrEqual(8);
  });

  it('sends a request whole where the model declares no batch axis', async () => {
    const torchserve = await startTorchserve();
    const gateway = await startModel(torchserve.backend, { inputs: [{ name: 'x', datatype: 'FP32', shape: [3] }] });
    const { json } = await gateway.post('/v2/models/m/infer', { inputs: [tensor('x', 'FP32', [3], [1, 2, 3])] });
    expect(json.outputs).toMatchObject([{ shape: [3], data: [2, 4, 6] }]);
    expect(torchserve.posts()).toHaveLength(1);
  });

  it('joins text answers, quotes and all', async () => {
    const torchserve = await startTorchserve(({ json }) => ({ body: json }));
    const gateway = await startModel(torchserve.backend);
    const instances = ['cat', '"dog"', ''];
    expect((await gateway.post('/v1/models/m:predict', { instances })).json).toEqual({ predictions: instances });
  });

  it('sends each file as a raw body', async () => {
    const torchserve = await startTorchserve(({ bytes }) => ({ body: `${bytes.length}` }));
    const gateway = await startModel(torchserve.backend);
    const instances = [FILE, FILE.subarray(1)].map((bytes) => ({ b64: bytes.toString('base64') }));
    expect((await gateway.post('/v1/models/m:predict', { instances })).json).toEqual({ predictions: [4, 3] });
  });

  it('refuses inputs that cannot be cut into items', async () => {
    const torchserve = await startTorchserve();
    const gateway = await startModel(torchserve.backend);
    const { status, text } = await gateway.post('/v1/models/m:predict', { inputs: { a: [1, 2], b: [1, 2, 3] } });
    expect([status, text]).toEqual([400, expect.stringContaining('one item per call')]);
    expect(torchserve.posts()).toEqual([]);
  });

  it('sends all rows in one call where the server has an envelope', async () => {
    const torchserve = await startTorchserve(() => recorded('instances'), { envelope: 'json' });
    const gateway = await startModel(torchserve.backend);
    const { instances } = JSON.parse(exchanges.instances.request.body);
    const { json } = await gateway.post('/v2/models/m/infer', rowsRequest(instances));
    expect(json.outputs).toMatchObject([{ shape: [2, 2], data: [2, 4, 6, 10] }]);
    expect(torchserve.posts().map((post) => post.json)).toEqual([{ instances }]);
  });

  it.each([
    ['json', { b64: FILE.toString('base64') }],
    ['kserve', FILE.toString('base64')],
  ])('wraps a raw file for the %s envelope', async (envelope, data) => {
    const torchserve = await startTorchserve(() => ({ body: '{"predictions":[{"cat":0.9}]}' }), { envelope });
    const gateway = await startModel(torchserve.backend);
    expect((await gateway.send('PUT', '/predictions/m', FILE)).json).toEqual({ cat: 0.9 });
    expect(torchserve.posts()[0].json).toEqual({ instances: [{ data }] });
  });

  it("reports a handler's exception as the model's failure, not as overload", async () => {
    const torchserve = await startTorchserve(() => recorded('model throws'));
    const gateway = await startModel(torchserve.backend);
    const { status, json } = await gateway.post('/v2/models/m/infer', rowsRequest([[1]]));
    expect([status, json.error]).toEqual([502, expect.stringContaining('Prediction failed')]);
    expect(torchserve.posts()).toHaveLength(1);
  });

  it('reports a full queue as overload', async () => {
    const body = { code: 503, type: 'ServiceUnavailableException', message: 'no worker' };
    const gateway = await startModel((await startTorchserve(() => ({ status: 503, body }))).backend);
    expect((await gateway.post('/v2/models/m/infer', rowsRequest([[1]]))).status).toBe(503);
  });

  it.each([
    ['right', 200],
    ['expired', 502],
  ])('sends the token, and does not blame the caller for it: %s', async (token, status) => {
    const guarded = (request) =>
      request.headers.authorization === 'Bearer right' ? double(request) : recorded('no token');
    const gateway = await startModel((await startTorchserve(guarded, { token })).backend);
    expect((await gateway.post('/predictions/m', [1])).status).toBe(status);
    expect((await gateway.post('/v2/models/m/infer', rowsRequest([[1]]))).status).toBe(status);
  });
});

it('the legacy route passes through with its query, and reaches other backends too', async () => {
  const server = await startServer(({ path }) => ({ body: path }));
  const own = await startModel({ type: 'torchserve', url: server.url }, { upstreamModel: 'old' });
  expect((await own.post('/m/predict?a=1', 'x')).text).toBe('/old/predict?a=1');
  expect((await own.post('/m/2.0/predict', 'x')).text).toBe('/old/2.0/predict');
  const local = await startModel({ type: 'onnx', path: 'config/models/iris.onnx' });
  expect((await local.post('/m/predict', [6.7, 3, 5.2, 2.3])).json.output_label).toBe(2);
});
