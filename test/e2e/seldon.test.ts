import { describe, expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { expectRecordedAnswer, recorded, resend, startReplayed } from '../support/recorded.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, doubling, startV2, tensor } from '../support/v2.js';

const FOREST = recorded('seldon', 'forest');
const ECHO = recorded('seldon', 'echo');
const ROWS = JSON.parse(FOREST.ndarray.request.body).data.ndarray;
const PREDICT = '/api/v1.0/predictions';

const start = (exchanges, model = {}) => startReplayed(exchanges, { type: 'seldon' }, model);

async function startDoubling() {
  const server = await startV2(doubling, { metadata: DOUBLING_METADATA });
  return { server, gateway: await startModel(server.backend) };
}

describe.each([false, true])('in front of the microservice, with batching %s', (batching) => {
  test.each(['ping', 'ndarray', 'tensor', 'tftensor', 'tftensor, snake case', 'meta', 'form', 'multipart', 'feedback'])(
    'a classifier: %s',
    async (name) => {
      const { gateway } = await start(FOREST, { batching, answer: name });
      await expectRecordedAnswer(gateway, FOREST[name]);
    },
  );

  test.each(['strData', 'binData', 'jsonData', 'strings', 'mixed row', 'bare NaN', 'large integer'])(
    'a model without metadata is sent what its caller sent: %s',
    async (name) => {
      await expectRecordedAnswer((await start(ECHO, { batching })).gateway, ECHO[name]);
    },
  );

  test.each([
    ['no payload', '"jsonData"'],
    ['malformed JSON', 'JSON'],
    ['data shorter than shape', '[2,4]'],
    ['wrong width', '[-1,4]'],
  ])('%s is a 400 with the cause', async (name, cause) => {
    const { status, json } = await resend((await start(FOREST, { batching })).gateway, FOREST[name]);
    expect([status, json.status]).toMatchObject([400, { status: 'FAILURE', info: expect.stringContaining(cause) }]);
  });

  test("the model sees the caller's column names, though its metadata declares one matrix", async () => {
    const { gateway, server } = await start(FOREST, { batching, answer: 'tensor' });
    await resend(gateway, FOREST.tensor);
    expect(server.posts()[0].json.data.names).toEqual(['a', 'b', 'c', 'd']);
  });

  test('a 200 that carries a failure is a 502', async () => {
    const server = await startServer(() => ({ body: { status: { status: 'FAILURE', info: 'node is down' } } }));
    const gateway = await startModel({ type: 'seldon', url: server.url }, { batching });
    const { status, json } = await gateway.post(PREDICT, { data: { ndarray: ROWS } });
    expect([status, json.status.info]).toEqual([502, expect.stringContaining('node is down')]);
  });
});

describe('as a frontend for a V2 server', () => {
  const MESSAGE = { data: { ndarray: [[1, 2.5]] } };
  const ANSWER = { data: { names: ['t:0', 't:1'], ndarray: [[2, 5]] }, meta: {} };
  const DIMS = { dim: [{ size: '1' }, { size: '2' }] };

  test.each(['/predict', '/api/v0.1/predictions', PREDICT, `/seldon/m${PREDICT}`, `/seldon/a-namespace/m${PREDICT}`])(
    'predicts at %s',
    async (path) => {
      expect((await (await startDoubling()).gateway.post(path, MESSAGE)).json).toEqual(ANSWER);
    },
  );

  test('reads the message from the query, a form or multipart parts', async () => {
    const { gateway } = await startDoubling();
    const form = new URLSearchParams({ json: JSON.stringify(MESSAGE) }).toString();
    const part = `--b\r\nContent-Disposition: form-data; name="data"\r\n\r\n${JSON.stringify(MESSAGE.data)}\r\n--b--\r\n`;
    const replies = await Promise.all([
      gateway.get(`/predict?${form}`),
      gateway.post('/predict', form, { 'content-type': 'application/x-www-form-urlencoded' }),
      gateway.post('/predict', part, { 'content-type': 'multipart/form-data; boundary=b' }),
    ]);
    expect(replies.map(({ json }) => json)).toEqual([ANSWER, ANSWER, ANSWER]);
  });

  const tftensor = {
    dtype: 'DT_FLOAT',
    tensorShape: DIMS,
    tensorContent: Buffer.from(new Float32Array([2, 5]).buffer).toString('base64'),
  };

  test.each([
    [{ tensor: { shape: [1, 2], values: [1, 2.5] } }, { tensor: { shape: [1, 2], values: [2, 5] } }],
    [{ names: ['a', 'b'], ndarray: [[1, 2.5]] }, { ndarray: [[2, 5]] }],
    [{ tftensor: { dtype: 'DT_FLOAT', tensorShape: DIMS, floatVal: [1, 2.5] } }, { tftensor }],
    [{ tftensor: { dtype: 'DT_DOUBLE', tensor_shape: DIMS, double_val: [1, 2.5] } }, { tftensor }],
  ])('the reply takes the form of %j', async (data, answer) => {
    const { gateway, server } = await startDoubling();
    expect((await gateway.post(PREDICT, { data })).json.data).toEqual({ names: ['t:0', 't:1'], ...answer });
    expect(server.posts()[0].json.inputs).toEqual([tensor('x', 'FP32', [1, 2], [1, 2.5])]);
  });

  test.each([{ strData: '東京' }, { binData: '/wA=' }])('%j is one BYTES element, there and back', async (message) => {
    const server = await startV2(({ inputs }) => ({ outputs: inputs }));
    const gateway = await startModel(server.backend);
    expect((await gateway.post(PREDICT, message)).json).toEqual({ ...message, meta: {} });
    expect(server.posts()[0].json.inputs).toMatchObject([{ datatype: 'BYTES', shape: [1] }]);
  });

  test('the puid, the tags and the Seldon-Puid header come back', async () => {
    const meta = { puid: 'p1', tags: { team: 'a' } };
    const reply = await (await startDoubling()).gateway.post(PREDICT, { ...MESSAGE, meta }, { 'seldon-puid': 'p2' });
    expect([reply.json.meta, reply.headers['seldon-puid']]).toEqual([meta, 'p2']);
  });

  test.each([
    '/live',
    '/ready',
    '/health/ping',
    '/health/status',
    '/api/v1.0/health/status',
    '/api/v1.0/status/node',
    '/seldon/a-namespace/m/api/v1.0/status',
  ])('is healthy at %s', async (path) => {
    expect((await (await startDoubling()).gateway.get(path)).status).toBe(200);
  });

  test("has the microservice's metadata and the executor's", async () => {
    const { gateway } = await startDoubling();
    const { inputs, outputs } = DOUBLING_METADATA;
    for (const path of ['/metadata', '/api/v1.0/metadata', '/api/v1.0/metadata/node']) {
      expect((await gateway.get(path)).json).toMatchObject({ name: 'm', inputs, outputs, custom: {} });
    }
    const graph = { models: { m: { inputs } }, graphinputs: inputs, graphoutputs: outputs };
    expect((await gateway.get('/api/v1.0/metadata')).json).toMatchObject(graph);
  });

  test.each([
    ['feedback', '/api/v1.0/feedback', { reward: 1 }, 501, 'feedback'],
    ['empty data', PREDICT, { data: {} }, 400, '"ndarray"'],
    ['binData that is not base64', PREDICT, { binData: '%%' }, 400, 'base64'],
    ['values in the wrong field', PREDICT, { data: { tftensor: { tensorShape: DIMS, intVal: [1] } } }, 400, 'floatVal'],
  ])('refuses %s', async (_, path, message, status, cause) => {
    const reply = await (await startDoubling()).gateway.post(path, message);
    expect([reply.status, reply.json.status.info]).toEqual([status, expect.stringContaining(cause)]);
  });
});

describe('as a backend for other protocols', () => {
  test('a V2 caller gets the output that the metadata declares', async () => {
    const { gateway } = await start(FOREST);
    const { json } = await gateway.post('/v2/models/m/infer', { inputs: [tensor('X', 'FP64', [2, 4], ROWS.flat())] });
    expect(json.outputs).toEqual([tensor('probabilities', 'FP64', [2, 3], [1, 0, 0, 0, 0, 1])]);
  });

  test('a table goes with its names', async () => {
    const { gateway } = await start(ECHO);
    const { json } = await gateway.post('/mlflow/m/invocations', { dataframe_records: [{ age: 31, city: 'Oslo' }] });
    expect(json).toEqual({ predictions: [['31', 'Oslo']] });
  });

  test('columns that the config puts in order go with their names in that order', async () => {
    const { gateway, server } = await start(ECHO, { inputs: [{ name: 'x', columns: ['b', 'a'] }] });
    await gateway.post(PREDICT, { data: { names: ['a', 'b'], ndarray: [[1, 2]] } });
    expect(server.posts()[0].json.data).toEqual({ names: ['b', 'a'], ndarray: [[2, 1]] });
  });

  test('a model that throws is a 502', async () => {
    const { status, text } = await (await start(ECHO)).gateway.post('/predictions/m', 'fail', {
      'content-type': 'text/plain',
    });
    expect([status, text]).toEqual([502, expect.stringContaining('asked to fail')]);
  });

  test('a model whose server is down is not ready', async () => {
    const gateway = await startModel({ type: 'seldon', url: (await startServer(() => ({ status: 503 }))).url });
    expect((await gateway.get('/health/status')).status).toBe(503);
  });
});
