import { readFileSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { startV2, tensor, v2Handler } from '../support/v2.js';

const spec = (name, datatype, ...shape) => ({ name, datatype, shape });
const JSON_TYPE = { 'content-type': 'application/json' };
const PREDICT = '/v1/models/m:predict';
const INFER = '/v2/models/m/infer';

/** A V2 backend with these inputs that echoes them. `sent()` gives the inputs of its last call. */
async function echoing(inputs, { outputs = [], server = undefined, ...model } = {}) {
  // With a batch size, the server vouches for the rows of its outputs.
  const config = { max_batch_size: 1000 };
  const backend = await startV2((request) => ({ outputs: request.inputs }), {
    metadata: { inputs, outputs },
    server,
    config,
  });
  return { ...(await startModel(backend.backend, model)), backend, sent: () => backend.posts().at(-1).json.inputs };
}

/** A backend of an untyped protocol that always gives this JSON text. `sent()` gives the body of its last call. */
async function answering(type, body, model = {}) {
  const backend = await startServer(({ method }) => (method === 'POST' ? { body, headers: JSON_TYPE } : {}));
  return { ...(await startModel({ type, url: backend.url }, model)), sent: () => backend.posts().at(-1).text };
}

const refusal = (pattern) => ({ status: 400, text: expect.stringMatching(pattern) });

describe('inputs', () => {
  test("a lone unnamed input takes the model's name and datatype", async () => {
    const { post, sent } = await echoing([spec('x', 'INT32', -1, 2)]);
    await post(PREDICT, '{"instances":[[3.0,1e2]]}');
    expect(sent()).toEqual([tensor('x', 'INT32', [1, 2], [3, 100])]);
  });

  test.each(['2147483648', '1.5', '"7"'])('%s is no INT32, and the error has its position', async (value) => {
    const { post, backend } = await echoing([spec('x', 'INT32', -1, 2)]);
    const reply = await post(PREDICT, `{"instances":[[1,2],[3,${value}]]}`);
    expect([reply.status, reply.json.error]).toEqual([400, expect.stringMatching(/"x"\[1\]\[1\].*INT32/)]);
    expect(backend.posts()).toEqual([]);
  });

  test('typed values are rounded only to a declared float type', async () => {
    const { post, sent } = await echoing([spec('x', 'FP32', -1)], { batching: true });
    await post(INFER, { inputs: [tensor('x', 'FP64', [1], [0.123456789012])] });
    expect(sent()).toEqual([tensor('x', 'FP32', [1], [0.12345679])]);
    expect(await post(INFER, { inputs: [tensor('x', 'FP64', [1], [1e300])] })).toMatchObject(refusal(/FP32/));
  });

  test('with no signature, the spelling picks a datatype that holds each tensor exactly', async () => {
    const { post, backend } = await echoing([]);
    const inputs = '{"i":[9007199254740993],"u":[18446744073709551615],"f":[3.0,1]}';
    await post(PREDICT, `{"inputs":${inputs}}`);
    expect(backend.posts()[0].json.inputs.map(({ datatype }) => datatype)).toEqual(['INT64', 'UINT64', 'FP64']);
    expect(backend.posts()[0].text).toMatch(/\[9007199254740993\].*\[18446744073709551615\].*\[3\.0,1\.0\]/);
    expect((await post(PREDICT, '{"inputs":[3.0]}')).text).toBe('{"outputs":[3.0]}');
  });

  test("with no signature the caller's form is kept, and from another protocol sendAs picks it", async () => {
    const native = await answering('mlflow', '{"predictions":[{"p": 1.50}]}', { batching: true });
    const frame = '{"dataframe_split":{"columns":["a"],"index":["r7"],"data":[[1.0]]}}';
    expect((await native.post('/invocations', frame, JSON_TYPE)).text).toBe('{"predictions":[{"p": 1.50}]}');
    expect(native.sent()).toBe(frame);

    const bridged = await answering('mlflow', '{"predictions":[1]}', { sendAs: 'dataframe_records' });
    await bridged.post(PREDICT, '{"instances":[{"a":1.0}]}');
    expect(bridged.sent()).toBe('{"dataframe_records":[{"a":1.0}]}');
  });

  test('one item gains the batch axis, and its answer loses it', async () => {
    const { post, sent } = await echoing([spec('x', 'INT32', -1, 2)]);
    expect((await post('/predictions/m', [1, 2])).json).toEqual([1, 2]);
    expect(sent()[0].shape).toEqual([1, 2]);
    expect(await post(PREDICT, { instances: [1, 2] })).toMatchObject(refusal(/wrap it in a list/));
  });

  test('between [N] and [N,1] the declared rank wins, in both directions', async () => {
    const wide = await echoing([spec('x', 'INT32', -1, 1)], { outputs: [spec('x', 'INT32', -1)] });
    expect((await wide.post(PREDICT, { instances: [1, 2] })).json).toEqual({ predictions: [1, 2] });
    expect(wide.sent()[0].shape).toEqual([2, 1]);
    const flat = await echoing([spec('x', 'INT32', -1)], { outputs: [spec('x', 'INT32', -1, 1)] });
    expect((await flat.post(PREDICT, { instances: [[1], [2]] })).json).toEqual({ predictions: [[1], [2]] });
    expect(flat.sent()[0].shape).toEqual([2]);
  });

  test('a BYTES shape that counts characters is repaired, in requests and in replies', async () => {
    const backend = await startV2(({ inputs: [x] }) => ({ outputs: [{ ...x, shape: [11] }] }));
    const { post } = await startModel(backend.backend);
    const reply = await post(INFER, { inputs: [tensor('x', 'BYTES', [11], ['hello world'])] });
    expect(backend.posts()[0].json.inputs[0].shape).toEqual([1]);
    expect(reply.json.outputs).toEqual([tensor('x', 'BYTES', [1], ['hello world'])]);
  });

  test("any other shape that disagrees with its data is the caller's 400 or the backend's 502", async () => {
    const backend = await startV2(({ inputs: [x] }) =>
      x.shape[0] === 3 ? { status: 500, body: {} } : { outputs: [tensor('y', 'FP32', [3], [1])] },
    );
    const { post } = await startModel(backend.backend, { batching: true });
    expect((await post(INFER, { inputs: [tensor('x', 'FP32', [3], [1])] })).status).toBe(400);
    expect((await post(INFER, { inputs: [tensor('x', 'FP32', [1], [1])] })).status).toBe(502);
  });

  test("a V2 server's hints are dropped on a bridge, but a model's parameter of the same name is not", async () => {
    const { post, sent } = await answering('mlflow', '{"predictions":[1]}', { batching: true });
    await post(INFER, { inputs: [tensor('x', 'INT32', [1], [1])], parameters: { timeout: 5, k: 2 } });
    expect(JSON.parse(sent()).params).toEqual({ k: 2 });
    await post('/invocations', { inputs: [1], params: { timeout: 5 } });
    expect(JSON.parse(sent()).params).toEqual({ timeout: 5 });
  });
});

describe('values', () => {
  test('float32 is written in its shortest spelling, and stays a float', async () => {
    const { post, sent } = await answering('kserve-v1', '{"predictions":[1]}');
    await post(INFER, { inputs: [tensor('x', 'FP32', [2], [3, 0.1])] });
    expect(sent()).toBe('{"instances":[3.0,0.1]}');
  });

  test.each([
    [PREDICT, { instances: [1] }, '[NaN,Infinity]'],
    ['/kserve-v1/m/v1/models/m:predict', { instances: [1] }, '[null,null]'],
    [INFER, { inputs: [tensor('x', 'INT32', [1], [1])] }, '[NaN,Infinity]'],
    ['/json/m', { x: 1 }, '["NaN","Infinity"]'],
  ])("bare NaN and Infinity reach %s in its own server's spelling", async (path, body, spelling) => {
    const { post } = await answering('mlflow', '{"predictions":[[NaN,Infinity]]}');
    expect((await post(path, body)).text).toContain(spelling);
  });

  test('FP16 goes to Triton as binary, and comes back as numbers', async () => {
    const half = Buffer.from('003e00c0', 'hex');
    const head = JSON.stringify({ outputs: [{ ...spec('y', 'FP16', 2), parameters: { binary_data_size: 4 } }] });
    const metadata = v2Handler(undefined, { server: { name: 'triton', extensions: ['binary_tensor_data'] } });
    const answer = {
      headers: { 'inference-header-content-length': head.length },
      body: Buffer.concat([Buffer.from(head), half]),
    };
    const backend = await startServer((request) => (request.method === 'POST' ? answer : metadata(request)));
    const { post } = await startModel({ type: 'v2', url: backend.url });
    const reply = await post(INFER, { inputs: [tensor('x', 'FP16', [2], [1.5, -2])] });
    expect(backend.posts()[0].bytes.subarray(-4)).toEqual(half);
    expect(reply.json.outputs[0].data).toEqual([1.5, -2]);
  });

  test('a string with a NUL byte is refused by an ONNX model', async () => {
    const { post } = await startModel({ type: 'onnx', path: 'test/fixtures/onnx/text.onnx' });
    expect(await post(PREDICT, { instances: ['a\0b'] })).toMatchObject(refusal(/NUL/));
  });
});

describe('signature discovery', () => {
  test('a backend that was down at the start is asked again', async () => {
    const first = await startV2();
    await first.close();
    const { post } = await startModel({ ...first.backend, healthInterval: '20ms' });
    expect([502, 503]).toContain((await post(PREDICT, { instances: [[1]] })).status);

    const backend = await startV2(undefined, { port: first.port, metadata: { inputs: [spec('late', 'FP32', -1, 1)] } });
    await vi.waitFor(async () => expect((await post(PREDICT, { instances: [[1]] })).status).toBe(200), 20_000);
    expect(backend.posts()[0].json.inputs).toEqual([tensor('late', 'FP32', [1, 1], [1])]);
  });

  test('a request that fits only the changed model refreshes the signature, at a bounded rate', async () => {
    const inputs = [spec('x', 'FP32', -1, 1)];
    const { post, backend } = await echoing(inputs);
    const asked = () => backend.requests.filter(({ path }) => path === '/v2/models/m').length;
    const wider = () => post(PREDICT, { instances: [[1, 2]] });
    const refusals = await Promise.all(Array.from({ length: 20 }, wider));
    expect(new Set(refusals.map(({ status }) => status))).toEqual(new Set([400]));
    expect(asked()).toBeLessThan(10);
    inputs[0] = spec('x', 'FP32', -1, 2);
    await vi.waitFor(async () => expect((await wider()).status).toBe(200), { timeout: 20_000, interval: 200 });
  });

  test('empty metadata means no signature', async () => {
    const { post, sent } = await echoing([]);
    await post(PREDICT, { instances: [[1]] });
    expect(sent()).toEqual([tensor('input-0', 'INT64', [1, 1], [1])]);
  });

  test('wrong metadata never rejects a reply', async () => {
    const { post } = await echoing([spec('x', 'BYTES', -1)], { outputs: [spec('x', 'INT8', 7, 7)] });
    expect((await post(PREDICT, { instances: ['a'] })).json).toEqual({ predictions: ['a'] });
  });
});

describe('outputs', () => {
  const EXPECTED = JSON.parse(readFileSync(new URL('../fixtures/onnx/expected.json', import.meta.url), 'utf8'));

  test.each([
    ['sklearn_strings', 'output_label', 'output_probability'],
    ['lightgbm', 'label', 'probabilities'],
    ['xgboost', 'label', 'probabilities'],
  ])('%s answers predict, and predict_proba on request', async (name, label, scores) => {
    const { rows, labels, probabilities } = EXPECTED[name];
    const outputs = [
      { name: 'predict', from: label },
      { name: 'predict_proba', from: scores },
    ];
    const backend = { type: 'onnx', path: `test/fixtures/onnx/${name}.onnx` };
    const { post } = await startModel(backend, { outputs, defaultOutputs: ['predict'] });
    const ask = (name) => post(INFER, { inputs: [tensor('X', 'FP32', [4, 4], rows)], outputs: [{ name }] });
    expect((await post('/json/m', { X: rows[0] })).json).toEqual({ predict: labels[0] });
    expect((await ask('predict_proba')).json.outputs).toMatchObject([
      { name: 'predict_proba', shape: [4, 3], data: probabilities.flat().map((p) => expect.closeTo(p, 4)) },
    ]);
    expect(await ask(label)).toMatchObject(refusal(/no output.*predict_proba/));
  });

  test('a lone array is split among declared columns', async () => {
    const outputs = [spec('score', 'FP32', -1), spec('city', 'BYTES', -1)];
    const { post } = await answering('seldon', '{"data":{"ndarray":[[1,"Oslo"]]}}', { outputs });
    expect((await post('/json/m', { x: 1 })).text).toBe('{"score":1.0,"city":"Oslo"}');
  });

  const LABELS = 'test/fixtures/labels.txt';
  const classify = {
    inputs: [tensor('x', 'FP32', [1, 3], [0.25, 0.5, 0.125])],
    outputs: [{ name: 'x', parameters: { classification: 2 } }],
  };

  test('the gateway classifies for a backend that cannot', async () => {
    const { post, backend } = await echoing([], { labels: LABELS });
    const reply = await post(INFER, classify);
    expect(reply.json.outputs).toEqual([tensor('x', 'BYTES', [1, 2], ['0.500000:1:dog', '0.250000:0:cat'])]);
    expect(backend.posts()[0].json.outputs).toEqual([{ name: 'x' }]);
  });

  test('a backend that can classify is left to', async () => {
    const outputs = [tensor('x', 'BYTES', [1, 2], ['0.500000:1:its own', '0.250000:0:labels'])];
    const backend = await startV2(() => ({ outputs }), { server: { name: 'triton', extensions: ['classification'] } });
    const { post } = await startModel(backend.backend);
    expect((await post(INFER, classify)).json.outputs).toEqual(outputs);
    expect(backend.posts()[0].json.outputs).toEqual(classify.outputs);
  });

  test('topK gives a ranked label map, except to callers who were promised tensors', async () => {
    const { post } = await echoing([spec('x', 'FP32', -1, 3)], { labels: LABELS, topK: 2, softmax: true });
    const ranked = (await post('/predictions/m', [0, Math.log(2), Math.log(5)])).json;
    expect(Object.entries(ranked)).toEqual([
      ['bird', expect.closeTo(5 / 8, 5)],
      ['dog', expect.closeTo(2 / 8, 5)],
    ]);
    expect((await post(PREDICT, { instances: [[1, 2, 3]] })).json).toEqual({ predictions: [[1, 2, 3]] });
  });
});

describe('the unparsed relay', () => {
  const REFUSED = { status: 400, body: { error: 'its own words' } };

  async function strict(model) {
    const backend = await startV2(model, { metadata: { inputs: [spec('x', 'FP32', -1, 2)] } });
    return { ...(await startModel(backend.backend)), backend };
  }

  test('keeps the bytes in both directions', async () => {
    const { post, sent } = await answering('kserve-v1', '{ "anything" : 1.50 }');
    expect((await post(PREDICT, '{ "custom" : 1.0e0 }', JSON_TYPE)).text).toBe('{ "anything" : 1.50 }');
    expect(sent()).toBe('{ "custom" : 1.0e0 }');
  });

  test('takes a body that has no rows even where batching is on', async () => {
    const { post, sent } = await answering('kserve-v1', '{"ok":true}', { batching: true });
    expect((await post(PREDICT, 'not JSON')).json).toEqual({ ok: true });
    expect(sent()).toBe('not JSON');
  });

  test("answers a refusal with the gateway's clearer message", async () => {
    const { post } = await strict(() => REFUSED);
    const reply = await post(INFER, { inputs: [tensor('x', 'FP32', [1, 3], [1, 2, 3])] });
    expect(reply).toMatchObject(refusal(/has shape \[1, ?3\], but the model takes \[-1, ?2\]/));
  });

  test('sends a refused request again only if binding mended it', async () => {
    const { post, backend } = await strict(({ inputs }) =>
      inputs[0].datatype === 'FP32' && inputs[0].data[0] > 0 ? { outputs: inputs } : REFUSED,
    );
    expect((await post(INFER, { inputs: [tensor('x', 'FP64', [1, 2], [1, 2])] })).status).toBe(200);
    expect(backend.posts()).toHaveLength(2);
    expect((await post(INFER, { inputs: [tensor('x', 'FP32', [1, 2], [-1, 2])] })).json).toEqual(REFUSED.body);
    expect(backend.posts()).toHaveLength(3);
  });
});
