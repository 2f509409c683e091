import { describe, expect, test } from 'vitest';
import { startGateway, startModel } from '../support/gateway.js';
import { expectRecordedAnswer, recorded, resend, startReplay, startReplayed } from '../support/recorded.js';
import { startServer } from '../support/server.js';
import { startV2, tensor } from '../support/v2.js';

const KSERVE = recorded('kserve');
const ROWS = JSON.parse(KSERVE['v1 predict'].request.body).instances;
const MOUNT = '/kserve-v1/m';
const PREDICT = `${MOUNT}/v1/models/m:predict`;

const startForest = (model = {}) => startReplayed(KSERVE, { type: 'kserve-v1' }, { upstreamModel: 'forest', ...model });

describe.each([false, true])('in front of KServe, with batching %s', (batching) => {
  async function start() {
    const { url } = await startReplay(KSERVE);
    const model = { backend: 'b', batching };
    return startGateway({ backends: { b: { type: 'kserve-v1', url } }, models: { forest: model, echo: model } });
  }

  test.each([
    'v1 live',

    'v1 model ready',
    'v1 predict',
    'v1 predict, inputs',
    'v1 explain',
    'v1 free-form',
  ])('%s', async (name) => {
    await expectRecordedAnswer(await start(), KSERVE[name]);
  });

  test("v1 model list, which has OpenAI's keys as well", async () => {
    const list = KSERVE['v1 model list'];
    expect((await resend(await start(), list)).json).toMatchObject(JSON.parse(list.reply.body));
  });

  test.each([
    ['v1 instances not a list', 400, 'list'],
    ['v1 malformed JSON', 400, 'unexpected end of data'],
    ['v1 no explainer', 501, 'explainer_host'],
    ['v1 model throws', 500, 'asked to fail'],
    ['v1 unknown model', 404, '"missing"'],
    ['v1 unknown model, ready', 404, '"missing"'],
  ])('%s is a %i', async (name, status, cause) => {
    const reply = await resend(await start(), KSERVE[name]);
    expect([reply.status, reply.json]).toEqual([status, { error: expect.stringContaining(cause) }]);
  });

  test('a CloudEvent is relayed with its headers, both ways', async () => {
    const { request, reply } = KSERVE['v1 CloudEvent'];
    const server = await startServer(() => reply);
    const gateway = await startModel({ type: 'kserve-v1', url: server.url }, { batching });
    const answer = await gateway.post(PREDICT, request.body, request.headers);
    expect(server.posts()[0]).toMatchObject({ headers: request.headers, text: request.body });
    expect(answer).toMatchObject({ headers: { 'ce-specversion': '1.0' }, text: reply.body });
  });

  test("a 200 that carries the batcher sidecar's failure is a 502", async () => {
    const server = await startServer(() => ({ body: { message: 'model failed', batchId: '', predictions: null } }));
    const gateway = await startModel({ type: 'kserve-v1', url: server.url }, { batching });
    const { status, json } = await gateway.post(PREDICT, { instances: ROWS });
    expect([status, json.error]).toEqual([502, expect.stringContaining('model failed')]);
  });

  test('parameters, other fields and a reply that has no rows all pass', async () => {
    const server = await startServer(() => ({ body: { summary: 'fine' } }));
    const gateway = await startModel({ type: 'kserve-v1', url: server.url }, { batching });
    const body = { instances: [{ a: 1 }], parameters: { k: 2 }, note: 'hi' };
    expect((await gateway.post(PREDICT, body)).json).toEqual({ summary: 'fine' });
    expect(server.posts()[0].json).toEqual(body);
  });
});

describe('as a backend for other protocols', () => {
  test('a V2 tensor goes as instances, and predictions come back typed', async () => {
    const { gateway } = await startForest();
    const { json } = await gateway.post('/v2/models/m/infer', { inputs: [tensor('x', 'FP64', [2, 4], ROWS.flat())] });
    expect(json.outputs).toEqual([tensor('predictions', 'INT64', [2], [0, 2])]);
  });

  test.each([
    ['instances', [{ a: 1, b: 2.5 }]],
    ['matrix', [[1, 2.5]]],
    ['frames', [{ a: [1], b: [2.5] }]],
  ])('a table goes as %s', async (sendAs, instances) => {
    const { gateway, server } = await startForest({ sendAs });
    await gateway.post('/mlflow/m/invocations', { dataframe_split: { columns: ['a', 'b'], data: [[1, 2.5]] } });
    expect(server.posts()[0].json).toEqual({ instances });
  });

  test('JSON keys, which have no order, make no matrix', async () => {
    const { gateway, server } = await startForest({ sendAs: 'matrix' });
    const { status, text } = await gateway.post('/json/m', { a: 1, b: 2.5 });
    expect([status, text, server.posts()]).toEqual([400, expect.stringContaining('no order'), []]);
  });

  test('NaN, which KServe cannot read, is refused', async () => {
    const { gateway, server } = await startForest();
    const { status, text } = await gateway.post('/tfserving/m/v1/models/m:predict', '{"instances":[[NaN]]}');
    expect([status, text, server.posts()]).toEqual([400, expect.stringContaining('NaN'), []]);
  });

  test('a model that KServe does not have is not ready', async () => {
    const { gateway } = await startForest({ upstreamModel: 'missing' });
    expect((await gateway.get(`${MOUNT}/v1/models/m`)).status).toBe(503);
  });
});

describe('as a frontend for a V2 server', () => {
  // A recording answers a call of any size with the same rows, so it could prove nothing.
  const outputs = ['predict', 'predict_proba'].map((name) => ({ name, rowAxis: 0 }));
  const start = (answer) =>
    startReplayed(recorded('mlserver'), { type: 'v2' }, { upstreamModel: 'forest', answer, outputs });

  test('several outputs make an object per instance', async () => {
    const { gateway } = await start('both methods');
    expect((await gateway.post(PREDICT, { instances: ROWS })).json.predictions).toEqual([
      { predict: [0], predict_proba: [1, 0, 0] },
      { predict: [2], predict_proba: [0, 0, 1] },
    ]);
  });

  test('NaN is written as KServe writes it', async () => {
    const server = await startV2(() => ({
      body: '{"outputs":[{"name":"y","datatype":"FP32","shape":[1],"data":[NaN]}]}',
    }));
    const gateway = await startModel(server.backend);
    expect((await gateway.post(PREDICT, { instances: [1] })).text).toBe('{"predictions":[null]}');
  });

  test.each([
    ['an explanation', `${MOUNT}/v1/models/m:explain`, { instances: ROWS }, {}, 501, 'explain'],
    ['a CloudEvent', PREDICT, { instances: ROWS }, { 'ce-specversion': '1.0' }, 501, 'CloudEvents'],
    ['a body without instances', PREDICT, { rows: ROWS }, {}, 400, '"instances"'],
    ['malformed JSON', PREDICT, '{"instances":[', {}, 400, 'at byte'],
  ])('%s is refused', async (_, path, body, headers, status, cause) => {
    const reply = await (await start('infer')).gateway.post(path, body, headers);
    expect([reply.status, reply.json.error]).toEqual([status, expect.stringContaining(cause)]);
  });
});
