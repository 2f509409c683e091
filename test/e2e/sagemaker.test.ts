import { describe, expect, it } from 'vitest';
import { readNpy, writeNpy } from '../../src/codecs/arrays/npy.js';
import { crowdGate } from '../support/batching.js';
import { startGateway, startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { rowsRequest, startV2, tensor } from '../support/v2.js';

const onnx = (name) => ({ type: 'onnx', path: `test/fixtures/onnx/${name}.onnx` });
const headers = (type, accept) => ({ 'content-type': type, accept });
const npy = (shape, values) => writeNpy(tensor('', 'FP32', shape, Float32Array.from(values)));
const ENDPOINT = '/endpoints/m/invocations';
const JSON_TYPE = 'application/json';
const LINES = 'application/jsonlines';
const NPY = 'application/x-npy';
const ATTRIBUTES = 'x-amzn-sagemaker-custom-attributes';

describe('a SageMaker caller and another backend', () => {
  it.each([
    ['text/csv', '1,2\n3,4.5'],
    [JSON_TYPE, '[[1,2],[3,4.5]]'],
    [JSON_TYPE, '{"inputs":[[1,2],[3,4.5]]}'],
    [LINES, '[1,2]\r\n\r\n[3,4.5]'],
    [LINES, '{"features":[1,2]}\n{"data":{"features":{"values":[3,4.5]}}}\n'],
    [NPY, npy([2, 2], [1, 2, 3, 4.5])],
    [undefined, '[[1,2],[3,4.5]]'],
    [undefined, npy([2, 2], [1, 2, 3, 4.5])],
  ])('%#: takes %s, and answers with each type that is asked for', async (type, body) => {
    const gateway = await startModel(onnx('double'));
    for (const [accept, expected] of [
      [JSON_TYPE, '[[2.0,4.0],[6.0,9.0]]'],
      ['text/csv', '2.0,4.0\n6.0,9.0\n'],
      [LINES, '[2.0,4.0]\n[6.0,9.0]\n'],
      [NPY, npy([2, 2], [2, 4, 6, 9])],
    ]) {
      const reply = await gateway.post(ENDPOINT, body, headers(type, accept));
      expect(reply.bytes.toString('latin1')).toBe(Buffer.from(expected).toString('latin1'));
      expect(reply.headers['content-type']).toBe(accept);
    }
  });

  it.each(['/sagemaker/m/invocations', '/sagemaker/m/models/m/invoke', `/sagemaker/m${ENDPOINT}`])(
    'answers instances with predictions at %s',
    async (path) => {
      const gateway = await startModel(onnx('double'));
      const reply = await gateway.post(path, { instances: [{ features: [1, 2] }] });
      expect(reply.json).toEqual({ predictions: [[2, 4]] });
    },
  );

  it('is known on the shared path by its headers, so that the first line of its CSV is data', async () => {
    const gateway = await startModel(onnx('double'));
    const reply = await gateway.post('/invocations', '1,2\n3,4\n', { ...headers('text/csv'), [ATTRIBUTES]: 'a=1' });
    expect(reply.text).toBe('[[2.0,4.0],[6.0,8.0]]');
  });

  it('answers JSON Lines in kind, with a record per row for several outputs', async () => {
    const gateway = await startModel(onnx('xgboost'));
    const reply = await gateway.post('/invocations', '[5.1,3.5,1.4,0.2]\n[6.7,3.1,5.6,2.4]\n', headers(LINES));
    const records = reply.text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(records).toMatchObject([{ label: 0 }, { label: 2 }]);
  });

  it('takes a flat array for one row', async () => {
    const gateway = await startModel(onnx('double'));
    expect((await gateway.post(ENDPOINT, [1, 2])).json).toEqual([2, 4]);
    expect((await gateway.post(ENDPOINT, [1, 2], { accept: 'text/csv' })).text).toBe('2.0,4.0\n');
    expect(readNpy((await gateway.post(ENDPOINT, npy([2], [1, 2]), headers(NPY, NPY))).bytes).shape).toEqual([2]);
  });

  it('gives CSV columns to the declared inputs by position', async () => {
    const inputs = [tensor('zip', 'BYTES', [-1]), tensor('n', 'INT32', [-1])];
    const v2 = await startV2((request) => ({ outputs: request.inputs }), { metadata: { inputs } });
    const gateway = await startModel(v2.backend);
    const body = '00501,1\n"a, b",2\n';
    expect((await gateway.post(ENDPOINT, body, headers('text/csv', 'text/csv'))).text).toBe(body);
  });

  it('reaches the model that TargetModel names', async () => {
    const gateway = await startGateway({
      backends: { numbers: onnx('double'), text: onnx('text') },
      models: { m: { backend: 'numbers' }, echo: { backend: 'text' } },
    });
    const target = (name) => gateway.post(ENDPOINT, ['hi'], { 'x-amzn-sagemaker-target-model': name });
    expect((await target('echo.tar.gz')).json).toEqual(['hi']);
    expect((await target('missing.tar.gz')).status).toBe(404);
  });

  it.each([
    ['/endpoints/missing/invocations', '[[1]]', JSON_TYPE, 404, 'missing'],
    [ENDPOINT, '1,2\n3,x', 'text/csv', 400, 'row 2'],
    [ENDPOINT, '[1]\n[2,\n', LINES, 400, 'line 2'],
    [ENDPOINT, '\n', LINES, 400, 'no lines'],
    [ENDPOINT, '{"data":{"features":{"values":[1],"keys":[3],"shape":[9]}}}', LINES, 400, 'sparse'],
    [ENDPOINT, npy([2], [1, 2]).subarray(0, -1), NPY, 400, 'npy'],
    [ENDPOINT, '1 1:0.5', 'text/libsvm', 415, 'text/libsvm'],
  ])('%#: gives a ValidationError that names the cause', async (path, body, type, status, cause) => {
    const gateway = await startModel(onnx('double'));
    expect(await gateway.post(path, body, headers(type))).toMatchObject({
      status,
      headers: { 'x-amzn-errortype': 'ValidationError' },
      json: { Message: expect.stringContaining(cause) },
    });
  });

  it.each([
    [400, 424, 'ModelError'],
    [500, 424, 'ModelError'],
    [503, 503, 'ServiceUnavailable'],
  ])("turns a backend's %i into a %i %s", async (sent, status, type) => {
    const v2 = await startV2(() => ({ status: sent, body: { error: 'no good' } }));
    const gateway = await startModel(v2.backend);
    expect(await gateway.post(ENDPOINT, [[1]])).toMatchObject({
      status,
      headers: { 'x-amzn-errortype': type },
      json: { Message: expect.stringContaining('no good') },
    });
  });

  it('answers ping and describes the model', async () => {
    const gateway = await startModel(onnx('double'));
    const entry = { modelName: 'm', modelUrl: 'm' };
    expect((await gateway.get('/sagemaker/m/ping')).status).toBe(200);
    expect((await gateway.get('/sagemaker/m/models')).json).toEqual({ models: [entry] });
    expect((await gateway.get('/sagemaker/m/models/m')).json).toEqual(entry);
  });
});

const mirror = ({ headers: sent, bytes }) => ({ headers: { 'content-type': sent['content-type'] }, body: bytes });

async function startContainer(handle = mirror, options = {}) {
  const server = await startServer((request) => (request.path === '/ping' ? {} : handle(request)));
  return { ...server, backend: { type: 'sagemaker', url: server.url, ...options } };
}

describe('a SageMaker container', () => {
  const ROWS = rowsRequest([
    [1, 2],
    [3, 4.5],
  ]);

  it.each([
    [undefined, JSON_TYPE, '[[1.0,2.0],[3.0,4.5]]'],
    ['csv', 'text/csv', '1.0,2.0\n3.0,4.5\n'],
    ['jsonlines', LINES, '[1.0,2.0]\n[3.0,4.5]\n'],
    ['npy', NPY, npy([2, 2], [1, 2, 3, 4.5])],
  ])('gets a matrix with sendAs %s, and its reply in kind is read', async (sendAs, type, body) => {
    const container = await startContainer();
    const gateway = await startModel(container.backend, { sendAs });
    const { json } = await gateway.post('/v2/models/m/infer', ROWS);
    expect(json.outputs).toMatchObject([{ shape: [2, 2], data: [1, 2, 3, 4.5] }]);
    expect(container.posts()).toMatchObject([
      { path: '/invocations', headers: { 'content-type': type }, bytes: Buffer.from(body) },
    ]);
  });

  it.each(['nan,-0.0\n-0,2.0\n', 'true,NA\nNaN,\n'])(
    'gets %j as it is for an input that has only a name',
    async (body) => {
      const container = await startContainer();
      const gateway = await startModel(container.backend, { inputs: [{ name: 'x' }] });
      await gateway.post(ENDPOINT, body, headers('text/csv', 'text/csv'));
      expect(container.posts()[0].text).toBe(body);
    },
  );

  it('gets the records of the built-in algorithms', async () => {
    const container = await startContainer(() => ({ body: { predictions: [{ score: 0.5 }, { score: 1.5 }] } }));
    const gateway = await startModel(container.backend, { sendAs: 'features' });
    const { json } = await gateway.post('/v2/models/m/infer', ROWS);
    expect(json.outputs).toMatchObject([{ name: 'score', data: [0.5, 1.5] }]);
    expect(container.posts()[0].json).toEqual({ instances: [{ features: [1, 2] }, { features: [3, 4.5] }] });
  });

  const RECORDS = { dataframe_records: [{ b: 1, a: 'x' }] };

  it.each([
    [{}, RECORDS, '{"instances":[{"b":1,"a":"x"}]}'],
    [{ inputs: [{ name: 'a' }, { name: 'b' }] }, RECORDS, 'x,1\n'],
    [{ sendAs: 'csv' }, { dataframe_split: { columns: ['b', 'a'], data: [[1, 'x']] } }, '1,x\n'],
  ])('gets a table by position only where it has an order: %j', async (model, body, expected) => {
    const container = await startContainer(() => ({ headers: { 'content-type': 'text/csv' }, body: '0.5\n' }));
    const gateway = await startModel(container.backend, model);
    expect((await gateway.post('/mlflow/m/invocations', body)).json).toEqual({ predictions: [0.5] });
    expect(container.posts()[0].text).toBe(expected);
  });

  it.each(['csv', 'npy', 'features'])('never gets JSON keys by position as %s', async (sendAs) => {
    const gateway = await startModel((await startContainer()).backend, { sendAs });
    const { status, json } = await gateway.post('/mlflow/m/invocations', RECORDS);
    expect([status, json.message]).toEqual([400, expect.stringContaining('JSON keys have no order')]);
  });

  it('is called by model name where it holds several', async () => {
    const container = await startContainer(mirror, { multiModel: true });
    const gateway = await startModel(container.backend, { upstreamModel: 'a/b' });
    expect((await gateway.post('/v2/models/m/infer', ROWS)).status).toBe(200);
    expect(container.posts()[0].path).toBe('/models/a%2Fb/invoke');
  });

  it('has parameters refused where its form has no room for them', async () => {
    const gateway = await startModel((await startContainer()).backend, { sendAs: 'csv' });
    const { status, json } = await gateway.post('/v2/models/m/infer', { ...ROWS, parameters: { top: 1 } });
    expect([status, json.error]).toEqual([400, expect.stringContaining('no room for parameters')]);
  });

  it.each([
    ['relayed', {}],
    ['read', { sendAs: 'csv' }],
  ])("gets a caller's body and custom attributes, and not its signature, when %s", async (_, model) => {
    const container = await startContainer((request) => ({
      headers: { 'content-type': 'text/csv', [ATTRIBUTES]: 'back' },
      body: request.bytes,
    }));
    const gateway = await startModel(container.backend, model);
    const sent = { ...headers('text/csv', 'text/csv'), [ATTRIBUTES]: 'there' };
    const reply = await gateway.post(ENDPOINT, '1,a\n2,b\n', { ...sent, authorization: 'AWS4-HMAC-SHA256 x' });
    expect([reply.text, reply.headers[ATTRIBUTES]]).toEqual(['1,a\n2,b\n', 'back']);
    expect(container.posts()).toMatchObject([{ path: '/invocations', headers: sent }]);
    expect(container.posts()[0].headers.authorization).toBeUndefined();
  });

  it('gets the CSV of several callers in one call, and each gets its own lines', async () => {
    const crowd = crowdGate();
    const container = await startContainer((request) => crowd.pass(mirror(request)));
    const gateway = await startModel(container.backend, { batching: { maxInFlight: 1 } });
    const send = (body) => gateway.post(ENDPOINT, body, headers('text/csv', 'text/csv'));
    // With no signature, batching starts once lone calls have shown that the answer follows the rows.
    for (const body of ['1,2\n', '1,2\n3,4\n']) await send(body);
    crowd.gather(gateway, 12);
    const bodies = Array.from({ length: 12 }, (_, at) => `${at},1\n`);
    expect((await Promise.all(bodies.map(send))).map(({ text }) => text)).toEqual(bodies);
    expect(container.posts().length).toBeLessThan(bodies.length);
  });

  it('has its own error wrapped at InvokeEndpoint, and passed on at its own route', async () => {
    const body = 'Traceback (most recent call last):\n  File "handler.py", line 1\nValueError: bad shape\n';
    const gateway = await startModel((await startContainer(() => ({ status: 500, body }))).backend);
    expect(await gateway.post('/invocations', [[1]])).toMatchObject({ status: 500, text: body });
    expect(await gateway.post(ENDPOINT, [[1]])).toMatchObject({
      status: 424,
      headers: { 'x-amzn-errortype': 'ModelError' },
      json: { OriginalStatusCode: 500, OriginalMessage: 'the backend says: ValueError: bad shape' },
    });
  });
});
