import { describe, expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { startV2, tensor } from '../support/v2.js';

const M = '/v1/models/m';
const spec = (name, datatype, ...shape) => ({ name, datatype, shape });

describe('TF Serving callers of another backend', () => {
  async function echoing(inputs) {
    const metadata = { inputs, outputs: inputs, versions: ['7'] };
    const backend = await startV2((request) => ({ outputs: request.inputs }), { metadata });
    return { ...(await startModel(backend.backend)), backend };
  }

  test('unnamed rows for three inputs are refused with both forms that work', async () => {
    const { post } = await echoing([spec('tokens', 'INT32', -1, 1), spec('h', 'FP32', -1), spec('c', 'FP32', -1)]);
    const headers = { 'content-type': "application/json;charset=UTF-8'" };
    const refused = await post(`${M}:predict`, '{"instances":[[[1]],[2,3],[4,5]]}', headers);
    const fields = '{"tokens": ..., "h": ..., "c": ...}';
    expect(refused.status).toBe(400);
    expect(refused.json.error).toContain(`{"instances": [${fields}]}`);
    expect(refused.json.error).toContain(`{"inputs": ${fields}}`);
    const columns = await post(`${M}:predict`, '{"inputs":{"tokens":[[1]],"h":[2,3],"c":[4,5]}}', headers);
    expect(columns.text).toBe('{"outputs":{"tokens":[[1]],"h":[2.0,3.0],"c":[4.0,5.0]}}');
    const rows = await post(`${M}:predict`, '{"instances":[{"tokens":[1],"h":2,"c":4}]}', headers);
    expect(rows.text).toBe('{"predictions":[{"tokens":[1],"h":2.0,"c":4.0}]}');
  });

  test('only an output whose name ends in _bytes is always b64', async () => {
    const { post } = await echoing([spec('a', 'BYTES', -1), spec('b_bytes', 'BYTES', -1)]);
    const reply = await post(`${M}:predict`, { instances: [{ a: { b64: 'aGk=' }, b_bytes: 'hi' }] });
    expect(reply.json).toEqual({ predictions: [{ a: 'hi', b_bytes: { b64: 'aGk=' } }] });
  });

  test('versions, status and metadata come from the backend', async () => {
    const { get, post, backend } = await echoing([spec('x', 'FP32', -1, 4)]);
    await post(`${M}/versions/7:predict`, { instances: [[1, 2, 3, 4]], signature_name: 'serving_default' });
    expect(backend.posts()[0].path).toBe('/v2/models/m/versions/7/infer');
    expect((await get(M)).json.model_version_status).toMatchObject([{ version: '7', state: 'AVAILABLE' }]);
    const { inputs } = (await get(`${M}/metadata`)).json.metadata.signature_def.signature_def.serving_default;
    expect(inputs).toMatchObject({ x: { dtype: 'DT_FLOAT', tensor_shape: { dim: [{ size: '-1' }, { size: '4' }] } } });
  });

  test.each([
    [':predict', { instances: [1], signature_name: 'other' }, 400, /no signature "other"/],
    ['/labels/canary:predict', { instances: [1] }, 400, /no version label "canary"/],
    [':predict', { instances: [1], inputs: [1] }, 400, /exactly one/],

    [':classify', { examples: [{ x: 1 }] }, 501, /classify/],
    [':regress', { examples: [{ x: 1 }] }, 501, /regress/],
  ])('%s with %j is refused', async (path, body, status, cause) => {
    const { post } = await echoing([spec('x', 'FP32', -1)]);
    const reply = await post(M + path, body);
    expect([reply.status, reply.json.error]).toEqual([status, expect.stringMatching(cause)]);
  });
});

describe('a TF Serving backend', () => {
  const info = (dtype) => ({ dtype, tensor_shape: { dim: [{ size: '-1' }], unknown_rank: false } });
  const signature_def = {
    serving_default: { inputs: { x: info('DT_INT32') }, outputs: { y_bytes: info('DT_STRING') } },
    scores: { inputs: { s: info('DT_FLOAT') }, outputs: { p: info('DT_FLOAT') } },
    __saved_model_init_op: { outputs: { op: { dtype: 'DT_INVALID' } } },
  };

  async function serving(answer, model = {}) {
    const backend = await startServer((request) => {
      if (request.path.includes('/versions/9')) return { status: 404, body: { error: 'Servable not found' } };
      if (request.method === 'POST') return answer(request);
      return { body: { model_spec: { version: '3' }, metadata: { signature_def: { signature_def } } } };
    });
    return {
      ...(await startModel({ type: 'tfserving', url: backend.url }, model)),
      last: () => backend.posts().at(-1),
    };
  }

  test("a V2 caller gets the signature's names and types, and bytes for b64", async () => {
    const { post, last } = await serving(() => ({ body: { outputs: [{ b64: 'aGk=' }] } }));
    const request = { inputs: [tensor('x', 'FP32', [1], [3])] };
    const reply = await post('/v2/models/m/versions/3/infer', request);
    expect(last()).toMatchObject({ path: `${M}/versions/3:predict`, text: '{"inputs":[3]}' });
    expect(reply.json.outputs).toEqual([tensor('y_bytes', 'BYTES', [1], ['hi'])]);
    expect((await post('/v2/models/m/versions/9/infer', request)).status).toBe(404);
  });

  test('signature_name and a label pick the signature that a parsed request is bound to', async () => {
    const { post, last } = await serving(() => ({ body: '{"outputs":[0.5]}' }), { extraColumns: 'refuse' });
    const reply = await post(`${M}/labels/canary:predict`, { signature_name: 'scores', instances: [1] });
    expect(last()).toMatchObject({
      path: `${M}/labels/canary:predict`,
      text: '{"signature_name":"scores","inputs":[1.0]}',
    });
    expect(reply.json).toEqual({ predictions: [0.5] });
    const refusing = await serving(() => ({ status: 400, body: { error: 'no' } }), { batching: true });
    const unknown = await refusing.post(`${M}:predict`, { signature_name: 'score', instances: [1] });
    expect(unknown.json.error).toBe('the model has no signature "score"; it has "serving_default", "scores"');
  });

  test.each(['classify', 'regress'])(':%s is relayed as it is, batching or not', async (verb) => {
    const body = '{"signature_name":"c", "examples":[{"age":3,"w":1.0}]}';
    for (const batching of [false, true]) {
      const { post, last } = await serving(() => ({ body: '{ "results": [1.0] }' }), { batching });
      expect((await post(`${M}:${verb}`, body)).text).toBe('{ "results": [1.0] }');
      expect(last()).toMatchObject({ path: `${M}:${verb}`, text: body });
    }
  });

  test('a whole float that it refuses for an integer is sent again as one', async () => {
    const strict = ({ text }) =>
      text.includes('.') ? { status: 400, body: { error: 'no int32' } } : { body: { outputs: ['ok'] } };
    const { post, last } = await serving(strict);
    expect((await post(`${M}:predict`, '{"instances":[3.0]}')).status).toBe(200);
    expect(last().text).toBe('{"inputs":[3]}');
  });
});
