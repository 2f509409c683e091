import { describe, expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { recorded, startReplayed } from '../support/recorded.js';
import { startV2, tensor } from '../support/v2.js';

const DRIFT = recorded('alibi-detect');
const ROWS = JSON.parse(DRIFT['old endpoint'].request.body).instances;
const SHAPE = { dim: [{ size: 2 }, { size: 4 }] };

const start = (model = {}) => startReplayed(DRIFT, { type: 'v2' }, { upstreamModel: 'drift', ...model });

describe("in front of MLServer's drift detector", () => {
  test.each([
    ['Seldon ndarray', { data: { ndarray: ROWS } }],
    ['Seldon tensor', { data: { tensor: { shape: [2, 4], values: ROWS.flat() } } }],
    ['Seldon tftensor', { data: { tftensor: { dtype: 'DT_DOUBLE', tensor_shape: SHAPE, double_val: ROWS.flat() } } }],
    ['TensorFlow', { instances: ROWS }],
    ['V2', { inputs: [tensor('anything', 'FP64', [2, 4], ROWS.flat())] }],
  ])("a %s body gets the detector's own result", async (_, body) => {
    const { gateway, server } = await start({ answer: 'drift' });
    const { json } = await gateway.post('/', body);
    expect(server.posts()[0].json.inputs).toMatchObject([{ datatype: 'FP64', shape: [2, 4], data: ROWS.flat() }]);
    expect(json).toEqual({
      data: { is_drift: 1, distance: [1, 1, 1, 1], p_val: Array(4).fill(expect.any(Number)), threshold: 0.0125 },
      meta: JSON.parse(DRIFT.drift.reply.body).parameters,
    });
  });

  test('with batching on, requests are still judged one by one', async () => {
    const { gateway, server } = await start({ answer: 'no drift', batching: true });
    const calls = Array.from({ length: 8 }, () => gateway.post('/alibi-detect/m/', { instances: ROWS }));
    expect((await Promise.all(calls)).map(({ json }) => json.data.is_drift)).toEqual(Array(8).fill(0));
    expect(server.posts().map(({ json }) => json.inputs[0].shape)).toEqual(Array(8).fill([2, 4]));
  });

  test.each([
    ['no known key', { rows: ROWS }, '"data" (Seldon), "instances" (TensorFlow) or "inputs" (V2)'],
    ['empty data', { data: {} }, '"tftensor"'],
    ['no inputs', { inputs: [] }, '"inputs" is empty'],
    ['malformed JSON', '{"data":', 'JSON'],
    ['rows that the detector refuses', { instances: [[1, 2, 3]] }, 'out of bounds'],
  ])('a body with %s is a 400', async (_, body, cause) => {
    const { status, json } = await (await start({ answer: 'wrong width' })).gateway.post('/', body);
    expect([status, json.error]).toEqual([400, expect.stringContaining(cause)]);
  });
});

describe('in front of other models', () => {
  async function answerOf(reply, body = { instances: [[1]] }) {
    const server = await startV2(() => reply);
    const { json } = await (await startModel(server.backend)).post('/', body);
    return { json, sent: server.posts()[0].json.inputs };
  }

  test("an outlier detector's results stay lists for one instance, and an unused one is null", async () => {
    const outputs = [tensor('is_outlier', 'INT64', [1, 1], [1]), tensor('feature_score', 'BYTES', [1, 1], [null])];
    const { json } = await answerOf({ outputs, parameters: { detector_type: 'outlier' } });
    expect(json.data).toEqual({ is_outlier: [1], feature_score: null });
  });

  test("an online detector's results keep their row axis", async () => {
    const outputs = [tensor('is_drift', 'INT64', [1, 1], [0])];
    expect((await answerOf({ outputs, parameters: { online: true } })).json.data).toEqual({ is_drift: [[0]] });
  });

  test('any model answers under `data`, and V2 text reaches it', async () => {
    const body = { inputs: [tensor('text', 'BYTES', [1], ['東京'])] };
    const { json, sent } = await answerOf({ outputs: [tensor('score', 'FP32', [1], [0.5])] }, body);
    expect(sent).toMatchObject([{ datatype: 'BYTES', data: ['東京'] }]);
    expect(json).toEqual({ data: { score: [0.5] }, meta: { name: 'm' } });
  });
});
