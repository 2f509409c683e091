import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { command, saveConfig } from '../support/command.js';
import { ROOT, startGateway, startModel } from '../support/gateway.js';
import { withModels } from '../support/modules.js';
import { changedFolder, EXPECTED, expectClose, FOLDERS, startFolders } from '../support/text.js';

const { texts, query } = EXPECTED;
const rows = texts.map((text) => ({ text }));
const column = ({ json }, name) => json.map((row) => row[name]);
const PLAIN = { 'modules.json': null, 'config_sentence_transformers.json': null };

describe.each([false, true])('with batching %s, a folder gives the answers of its own library', (batching) => {
  test('embeddings, through several poolings, a Dense module and a prompt', async () => {
    const gateway = await startFolders(['embedder'], { batching });
    expectClose(column(await gateway.post('/json/embedder', rows), 'embedding'), EXPECTED.embedder);
    const alone = await Promise.all(
      rows.map((row) => gateway.post('/json/embedder?parameters.prompt_name=query', row)),
    );
    expectClose(
      alone.map(({ json }) => json.embedding),
      EXPECTED.prompted,
    );
  });

  test('scores of pairs, which are cut from the longer side', async () => {
    const gateway = await startFolders(['reranker'], { batching });
    for (const [key, asked] of [
      ['reranker', query],
      ['longQuery', texts.at(-1).slice(0, 130)],
    ]) {
      expectClose(
        column(
          await gateway.post(
            '/json/reranker',
            texts.map((text) => ({ text, query: asked })),
          ),
          'score',
        ),
        EXPECTED[key],
      );
    }
  });

  test('classes', async () => {
    const gateway = await startFolders(['classifier'], { batching, topK: 3 });
    const json = column(await gateway.post('/json/classifier', rows), 'scores');
    expect(json.map(Object.keys)).toEqual(EXPECTED.classifier.map((ranked) => ranked.map(({ label }) => label)));
    expectClose(
      json.map(Object.values),
      EXPECTED.classifier.flat().map(({ score }) => score),
    );
  });

  test('logits of an image', async () => {
    const gateway = await startFolders(['pictures'], { batching });
    const b64 = readFileSync(join(ROOT, 'test/fixtures/images/photo.png'), 'base64');
    expectClose((await gateway.post('/json/pictures', { pixel_values: { b64 } })).json.logits, EXPECTED.pictures);
  });
});

test.each(Object.keys(EXPECTED.pooled))('the config can choose %s pooling', async (pooling) => {
  const gateway = await startModel({ type: 'onnx', path: changedFolder('embedder', PLAIN) }, { text: { pooling } });
  expectClose(column(await gateway.post('/json/m', rows), 'embedding'), EXPECTED.pooled[pooling]);
  expect(gateway.logs).toEqual([]);
});

test('a folder without modules is pooled by the mean, and the log says so', async () => {
  const gateway = await startModel({ type: 'onnx', path: changedFolder('embedder', PLAIN) });
  expectClose(column(await gateway.post('/json/m', rows), 'embedding'), EXPECTED.pooled.mean);
  expect(gateway.logs).toMatchObject([
    { level: 'warn', msg: expect.stringContaining('mean pooling without normalizing') },
  ]);
});

test('metadata shows the text, and `text: false` the bare graph', async () => {
  const path = join(FOLDERS, 'embedder');
  const gateway = await startGateway({
    backends: { b: { type: 'onnx', path } },
    models: { m: { backend: 'b' }, bare: { backend: 'b', text: false } },
  });
  expect((await gateway.get('/v2/models/m')).json).toMatchObject({
    inputs: [{ name: 'text', datatype: 'BYTES', shape: [-1] }],
    outputs: [{ name: 'embedding', datatype: 'FP32', shape: [-1, 6] }],
  });
  expect((await gateway.get('/v2/models/bare')).json.inputs[0].name).toBe('input_ids');
});

test.each(['v2', 'tfserving', 'mlflow'])('a bare encoder on a %s server becomes a text model', async (type) => {
  const server = await startFolders(['embedder'], { text: false });
  const url = `${server.url}/${type}/embedder`;
  const inputs =
    type === 'mlflow'
      ? ['input_ids', 'token_type_ids', 'attention_mask'].map((name) => ({ name, shape: [-1, -1] }))
      : undefined;
  const model = { upstreamModel: 'embedder', batching: true, inputs, text: { from: join(FOLDERS, 'embedder') } };
  const gateway = await startModel({ type, url }, JSON.parse(JSON.stringify(model)));
  expectClose(column(await gateway.post('/json/m', rows), 'embedding'), EXPECTED.embedder);
});

test('callers of three protocols share calls, and each gets its own rows and its own count', async () => {
  const gateway = await startFolders(['embedder'], { batching: { maxInFlight: 1 } });
  const calls = [
    async (text) => (await gateway.post('/invocations', { inputs: [text] })).json.predictions,
    async (text) => {
      const inputs = [{ name: 'text', datatype: 'BYTES', shape: [1], data: [text] }];
      return (await gateway.post('/v2/models/embedder/infer', { inputs })).json.outputs[0].data;
    },
    async (text) => {
      const { data, usage } = (await gateway.post('/v1/embeddings', { model: 'embedder', input: text })).json;
      expect(usage.prompt_tokens).toBe(EXPECTED.tokens[texts.indexOf(text)]);
      return data[0].embedding;
    },
  ];
  const crowd = Array.from({ length: 20 }, () => [...texts.entries()]).flat();
  await Promise.all(
    crowd.flatMap(([at, text]) => calls.map(async (call) => expectClose(await call(text), EXPECTED.embedder[at]))),
  );
  expect(await gateway.metric('tensorgate_batch_rows_sum')).toBe(3 * crowd.length);
  expect(await gateway.metric('tensorgate_batch_rows_count')).toBeLessThan(3 * crowd.length);
});

test('a long list keeps its order, also where it is heavy enough for the other thread', async () => {
  const gateway = await startFolders(['embedder'], { batching: true });
  const picks = Array.from({ length: 1500 }, (_, at) => (at * at) % texts.length);
  const input = picks.map((at) => texts[at] + ' '.repeat(2000));
  const { data, usage } = (await gateway.post('/v1/embeddings', { model: 'embedder', input })).json;
  expectClose(
    data.map(({ embedding }) => embedding),
    picks.map((at) => EXPECTED.embedder[at]),
  );
  expect(usage.total_tokens).toBe(picks.reduce((sum, at) => sum + EXPECTED.tokens[at], 0));
});

describe('a text that is too long', () => {
  test('is cut, however much lies before or after what is kept', async () => {
    const gateway = await startFolders(['embedder']);
    const padded = [texts.at(-1).repeat(5000), ' '.repeat(100_000) + texts.at(-1)].map((text) => ({ text }));
    expectClose(column(await gateway.post('/json/embedder', padded), 'embedding'), [
      EXPECTED.embedder.at(-1),
      EXPECTED.embedder.at(-1),
    ]);
    expect((await gateway.post('/json/embedder', { text: `a${' '.repeat(5_000_000)}a` })).status).toBe(413);
  });

  test('can be cut from the left', async () => {
    const gateway = await startFolders(['embedder']);
    const embed = async (inputs) => (await gateway.post('/embed', { inputs, truncation_direction: 'Left' })).json;
    expect(await embed(`${'cat '.repeat(900)}${'dog '.repeat(22)}`)).toEqual(await embed('dog '.repeat(22)));
  });

  test('is refused by name with truncate: false, which a caller can overrule', async () => {
    const gateway = await startFolders(['embedder'], { text: { truncate: false } });
    expect(await gateway.post('/json/embedder', rows)).toMatchObject({
      status: 400,
      json: { error: '"text"[5] has 82 tokens, and the model takes 24; shorten it, or set truncate to true' },
    });
    expect((await gateway.post('/json/embedder?parameters.truncate=true', rows)).status).toBe(200);
  });
});

test('bytes that are no text, an unknown prompt and uneven pairs are refused', async () => {
  const gateway = await startFolders(['embedder', 'reranker']);
  const errorOf = async (...call) => (await gateway.post(...call)).json.error;
  expect(await errorOf('/json/embedder', { text: { b64: '/w==' } })).toBe('"text"[0] is not UTF-8 text');
  expect(await errorOf('/json/embedder?parameters.prompt_name=x', rows)).toBe(
    'the model has no prompt "x"; it has "query", "passage"',
  );
  expect(await errorOf('/v1/models/reranker:predict', { inputs: { query: ['a'], text: ['a', 'b'] } })).toMatch(
    'same number of rows',
  );
});

const added = (type) => (modules) => [...modules, { path: '4', type }];

test.each([
  [
    'embedder',
    { 'modules.json': added('sentence_transformers.models.LayerNorm') },
    'the module "LayerNorm" cannot be honoured',
  ],
  ['embedder', { 'modules.json': added('custom.Normalize') }, 'the module "custom.Normalize" cannot be honoured'],
  [
    'embedder',
    { 'modules.json': (modules) => modules.toReversed() },
    'the order Normalize, Dense, Pooling, Transformer',
  ],
  ['embedder', { '2_Dense/model.safetensors': null }, 'has no model.safetensors'],
  [
    'embedder',
    { '2_Dense/config.json': (config) => ({ ...config, activation_function: 'torch.nn.Mish' }) },
    '"Mish" cannot be honoured',
  ],
  ['embedder', { '1_Pooling/config.json': () => ({ pooling_mode: 'median' }) }, '1_Pooling/config.json: pooling_mode'],
  ['embedder', { 'tokenizer.json': null }, 'has no tokenizer.json'],
  ['embedder', { 'tokenizer.json': () => ({}) }, 'tokenizer.json cannot be read'],
  ['embedder', { 'model.onnx': null }, 'the folder has no .onnx file'],
  ['classifier', { 'config.json': () => ({ architectures: ['BertForTokenClassification'] }) }, 'neither embeds'],
  [
    'classifier',
    { 'config.json': () => ({ architectures: ['BertModel'] }) },
    'export it with --task feature-extraction',
  ],
  ['pictures', { 'preprocessor_config.json': (config) => ({ ...config, resample: 1 }) }, 'resample 1 is neither'],
  [
    'pictures',
    { 'preprocessor_config.json': () => ({ image_processor_type: 'Odd', size: 8 }) },
    'the processor "Odd" is not known',
  ],
])('what a folder has and cannot be honoured is an error at load: %s %#', async (name, changes, message) => {
  await expect(startModel({ type: 'onnx', path: changedFolder(name, changes) })).rejects.toThrow(message);
});

test('batching on a dynamically quantised graph draws a warning', async () => {
  const warningsWith = async (batching) =>
    (await startModel({ type: 'onnx', path: join(FOLDERS, 'quantised.onnx') }, { batching })).logs;
  expect(await warningsWith(true)).toMatchObject([
    { level: 'warn', msg: expect.stringContaining('dynamically quantised') },
  ]);
  expect(await warningsWith(false)).toEqual([]);
});

test('check finds each kind of text model safe, with its signature right', async () => {
  const backends = Object.fromEntries(
    ['embedder', 'reranker', 'classifier'].map((name) => [name, { type: 'onnx', path: join(FOLDERS, name) }]),
  );
  const { stdout } = await command('check', '--json', '-c', saveConfig(withModels(backends, {}, { batching: true })));
  expect(JSON.parse(stdout).models.map(({ signature, batching }) => `${signature.status} ${batching.verdict}`)).toEqual(
    Array(3).fill('right safe'),
  );
});

test("an OpenAI caller has the options too, and the root takes Hugging Face's payload", async () => {
  const gateway = await startFolders(['embedder']);
  const input = 'a '.repeat(5000);
  expect((await gateway.post('/v1/embeddings', { input, truncate: false })).status).toBe(400);
  expect((await gateway.post('/v1/embeddings', { input, prompt_name: 'none' })).text).toContain('has no prompt');
  const { embedding } = (await gateway.post('/json/embedder', { text: 'a' })).json;
  expect((await gateway.post('/', { inputs: 'a' })).json).toEqual(embedding);
  expect((await gateway.post('/', { inputs: ['a'] })).json).toEqual([embedding]);
});

test('a sentence-transformers model drops the white space around a text, as its library does', async () => {
  const path = changedFolder('embedder', {
    'tokenizer.json': (tokenizer) => ({ ...tokenizer, pre_tokenizer: null }),
    'config_sentence_transformers.json': null,
  });
  const gateway = await startModel({ type: 'onnx', path });
  const embed = async (text) => (await gateway.post('/json/m', { text })).json;
  expect(await embed(' a\n')).toEqual(await embed('a'));
  expect(await embed('a a')).not.toEqual(await embed('a'));
});

test('a key that only a tokenizer here could honour is refused for a server that takes text', async () => {
  const text = { from: join(FOLDERS, 'embedder'), prompt: 'query: ' };
  await expect(startModel({ type: 'openai', url: 'http://127.0.0.1:1' }, { text })).rejects.toThrow(
    '`text.prompt` cannot be honoured',
  );
});
