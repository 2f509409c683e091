import { Validator } from '@seriousme/openapi-schema-validator';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { startGateway, startModel } from '../../../test/support/gateway.js';
import { openServer, startServer } from '../../../test/support/server.js';
import { doubling, startV2 } from '../../../test/support/v2.js';
import { dig } from '../../codecs/json/fields.js';
import { parseJson } from '../../codecs/json/read.js';
import { jsonText } from '../../codecs/json/write.js';
import { DIALECTS } from '../../protocols/derived.js';

const FOR_TASKS = ['openai', 'huggingface', 'tei', 'rerank', 'ollama'];
const EVERY_PROTOCOL = DIALECTS.length - FOR_TASKS.length;
const onnx = (name) => ({ type: 'onnx', path: `test/fixtures/onnx/${name}.onnx` });
const problemsOf = (schema, value) => z.fromJSONSchema(schema).safeParse(value).error?.message;

/** Validates the document, sends each of its examples, and holds requests and answers to their schemas. */
async function tryExamples(gateway) {
  const { json: document, bytes } = await gateway.get('/openapi.json');
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });
  const sent = [];
  for (const [path, { post }] of Object.entries(document.paths)) {
    for (const [type, { schema, example }] of Object.entries(post?.requestBody.content ?? {})) {
      if (example === undefined) continue;
      const exact = dig(parseJson(bytes), 'paths', path, 'post', 'requestBody', 'content', type, 'example');
      const body = type.includes('json') ? jsonText(exact) : example;
      const reply = await gateway.post(path, body, { 'content-type': type });
      expect(reply.status, `${path} ${body}: ${reply.text}`).toBe(200);
      expect(problemsOf(schema, example), `${path} ${body}`).toBeUndefined();
      if (reply.headers['content-type']?.includes('json')) {
        const answer = post.responses[200].content['application/json'].schema;
        expect(problemsOf(answer, reply.json), `${path} ${reply.text}`).toBeUndefined();
      }
      sent.push(path);
    }
  }
  return { document, sent };
}

/** A server without metadata whose model takes exactly one body. */
function strictServer(expected, answer) {
  return startServer(({ method, path, text }) => {
    if (method === 'GET') return /metadata/.test(path) ? undefined : { body: { ready: true } };
    return text === expected ? { body: answer } : { status: 400, body: { message: `unexpected ${text}` } };
  });
}

describe('examples succeed', () => {
  const columns = { inputs: [{ name: 'X', columns: ['a', 'b', '10', '2'] }] };
  it.each([
    ['double', {}, EVERY_PROTOCOL],
    ['types', {}, EVERY_PROTOCOL],
    ['text', {}, EVERY_PROTOCOL],
    ['text', { example: 'some text' }, EVERY_PROTOCOL],
    ['gather', {}, EVERY_PROTOCOL],
    ['pixels', {}, EVERY_PROTOCOL],
    ['lightgbm', {}, EVERY_PROTOCOL],
    ['xgboost', { topK: 2 }, EVERY_PROTOCOL],
    ['xgboost', { example: [5.1, 3.5, 1.4, 0.2], batching: true }, EVERY_PROTOCOL],
    ['sklearn_strings', columns, EVERY_PROTOCOL],
    ['sklearn_strings', { ...columns, example: { X: [1, 2, 3, 4] } }, EVERY_PROTOCOL],
    ['xgboost', { inputs: [{ name: 'X', columns: 'as-sent' }], example: { a: 1, b: 2, c: 3, d: 4 } }, EVERY_PROTOCOL],
    ['fixed_batch', {}, EVERY_PROTOCOL],
    ['fixed_batch', { batching: { fixedRows: 4 } }, EVERY_PROTOCOL],
  ])('for the ONNX model %s with %j', async (file, settings, count) => {
    const { sent } = await tryExamples(await startModel(onnx(file), settings));
    expect(sent).toHaveLength(count);
  });

  it.each([
    ['embedder', ['openai', 'huggingface', 'tei', 'ollama']],
    ['reranker', ['tei', 'rerank']],
    ['classifier', ['huggingface', 'tei']],
  ])('for a text %s, also in %j', async (folder, protocols) => {
    const { sent } = await tryExamples(await startModel({ type: 'onnx', path: `test/fixtures/text/${folder}` }));
    expect(sent).toHaveLength(EVERY_PROTOCOL + protocols.length);
  });

  it('for a V2 server with metadata, and a split over it', async () => {
    const metadata = { inputs: [{ name: 'x', datatype: 'INT32', shape: [-1, 3] }] };
    const { backend } = await startV2(doubling, { metadata });
    const models = { 'a b{c}%': { backend: 'b' }, rollout: { split: { 'a b{c}%': 1 } } };
    const { sent } = await tryExamples(await startGateway({ backends: { b: backend }, models }));
    expect(sent).toHaveLength(2 * EVERY_PROTOCOL);
  });

  it('for a V2 server without metadata', async () => {
    const { backend } = await startV2();
    const { sent } = await tryExamples(await startModel(backend, { example: [1.5, 2] }));
    expect(sent).toContain('/v2/models/m/infer');
  });

  const row = [5.1, 3.5];
  const record = { a: 1.5, b: 'x' };
  const predictions = { predictions: [1] };
  it.each([
    [{ type: 'torchserve' }, { example: row }, '[5.1,3.5]', [1], '/predictions/m'],
    [{ type: 'torchserve' }, { example: record }, '{"a":1.5,"b":"x"}', { cat: 0.9 }, '/predictions/m'],
    [{ type: 'torchserve' }, { example: { data: row } }, '{"data":[5.1,3.5]}', [1], '/predictions/m'],
    [{ type: 'torchserve' }, { example: 'a b', accepts: ['text/plain'] }, 'a b', 'good', '/predictions/m'],
    [
      { type: 'torchserve', envelope: 'json' },
      { example: row },
      '{"instances":[[5.1,3.5]]}',
      predictions,
      '/predictions/m',
    ],
    [
      { type: 'kserve-v1' },
      { example: row },
      '{"instances":[[5.1,3.5]]}',
      predictions,
      '/kserve-v1/m/v1/models/m:predict',
    ],
    [{ type: 'mlflow' }, { example: row }, '{"inputs":[[5.1,3.5]]}', predictions, '/mlflow/m/invocations'],
    [
      { type: 'mlflow' },
      { example: record },
      '{"dataframe_split":{"columns":["a","b"],"data":[[1.5,"x"]]}}',
      predictions,
      '/json/m',
    ],
    [
      { type: 'mlflow' },
      { example: record, sendAs: 'dataframe_records' },
      '{"dataframe_records":[{"a":1.5,"b":"x"}]}',
      predictions,
      '/mlflow/m/invocations',
    ],
    [
      { type: 'seldon' },
      { example: row },
      '{"data":{"ndarray":[[5.1,3.5]]}}',
      { data: { ndarray: [1] } },
      '/seldon/m/api/v1.0/predictions',
    ],
    [{ type: 'djl' }, { example: 'a b', sendAs: 'item' }, '{"inputs":"a b"}', { label: 'good' }, '/djl/m/invocations'],
    [
      { type: 'sagemaker' },
      { example: row, sendAs: 'instances' },
      '{"instances":[[5.1,3.5]]}',
      predictions,
      '/sagemaker/m/invocations',
    ],
  ])('for %j with %j', async (backend, settings, expected, answer, path) => {
    const { url } = await strictServer(expected, answer);
    const { sent } = await tryExamples(await startModel({ ...backend, url }, settings));
    expect(sent).toContain(path);
  });
});

describe('the document', () => {
  const contentOf = (document, path) => document.paths[path].post.requestBody.content;

  it('has real names, types and shapes, and no example for a huge tensor', async () => {
    const metadata = { inputs: [{ name: 'image', datatype: 'UINT8', shape: [-1, 224, 224, 3] }] };
    const { backend } = await startV2(doubling, { metadata });
    const { document, sent } = await tryExamples(await startModel(backend));
    expect(sent).toEqual([]);
    expect(contentOf(document, '/v2/models/m/infer')['application/json'].schema.properties.inputs.items).toMatchObject({
      properties: {
        name: { const: 'image' },
        datatype: { const: 'UINT8' },
        shape: { prefixItems: [{ type: 'integer' }, { const: 224 }, { const: 224 }, { const: 3 }] },
      },
    });
    expect(contentOf(document, '/predictions/m')).toHaveProperty(['image/*']);
  });

  it("shows what a TorchServe model accepts, on each of TorchServe's routes", async () => {
    const { url } = await strictServer('', '');
    const { document, sent } = await tryExamples(
      await startModel({ type: 'torchserve', url }, { accepts: ['image/jpeg', 'image/png'] }),
    );
    expect(sent).toEqual([]);
    for (const path of ['/predictions/m', '/explanations/m', '/wfpredict/m']) {
      expect(Object.keys(contentOf(document, path))).toEqual(['image/jpeg', 'image/png', 'multipart/form-data']);
    }
  });

  it('leaves out an example that does not fit the model, and a made-up string for a file', async () => {
    expect((await tryExamples(await startModel(onnx('xgboost'), { example: [1, 2] }))).sent).toEqual([]);
    expect((await tryExamples(await startModel(onnx('text'), { accepts: ['audio/wav'] }))).sent).toEqual([]);
  });

  it('survives backends that are down or hung', async () => {
    const down = await openServer(() => undefined);
    await down.close();
    const hung = await openServer(() => new Promise(() => {}));
    const gateway = await startGateway({
      backends: { down: { type: 'v2', url: down.url }, hung: { type: 'v2', url: hung.url }, up: onnx('double') },
      models: { down: { backend: 'down', example: [1] }, hung: { backend: 'hung' }, up: { backend: 'up' } },
    });
    const { document, sent } = await tryExamples(gateway).finally(hung.close);
    expect(sent).toHaveLength(EVERY_PROTOCOL);
    for (const name of ['down', 'hung']) {
      expect(document.paths[`/json/${name}`].post.description).toContain('did not answer');
    }
  });

  it('goes through the mount where a root mount would change the dialect', async () => {
    const mounts = [{ path: '/', protocol: 'djl', model: 'm' }];
    const { sent } = await tryExamples(await startModel(onnx('double'), {}, { mounts }));
    expect(sent).toContain('/torchserve/m/predictions/m');
  });
});
