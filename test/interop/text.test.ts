import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { tensorgate } from '../support/command.js';
import { openGateway, startGateway, startModel } from '../support/gateway.js';
import { expectClose, scratch, unit } from '../support/text.js';
import { runClient } from './clients.js';
import { startInfinity, startOllama, textModels } from './peers/text.js';

const NAMES = ['minilm', 'multilingual', 'reranker', 'sst2', 'resnet'];
const sigmoid = (logit) => 1 / (1 + Math.exp(-logit));

const { dir, expected } = await textModels();
const gateway = await openGateway({
  backends: Object.fromEntries(NAMES.map((name) => [name, { type: 'onnx', path: join(dir, name) }])),
  models: Object.fromEntries(NAMES.map((name) => [name, { backend: name, batching: { maxInFlight: 1 } }])),
});
afterAll(gateway.close);

const ranked = () =>
  [...expected.reranker.entries()].sort((a, b) => b[1] - a[1]).map(([index, logit]) => [index, sigmoid(logit)]);

describe('a real folder gives the answers of its library', () => {
  test.each([
    ['minilm', '', 'embedding', 1e-5],
    ['multilingual', '', 'embedding', 1e-5],
    ['reranker', '', 'score', 1e-4],
    ['sst2', '', 'scores', 1e-5],
    ['sst2', 'Logits', 'scores', 1e-4],
  ])('%s%s, alone and batched', async (model, kind, output, tolerance) => {
    const rows = expected.texts.map((text) => (model === 'reranker' ? { query: expected.query, text } : { text }));
    const ask = async (row) =>
      (await gateway.post(`/json/${model}${kind && '?parameters.activation=none'}`, row)).json[output];
    const alone = [];
    for (const row of rows) alone.push(await ask(row));
    expectClose(alone, expected[model + kind], tolerance);
    const crowd = await Promise.all([rows, rows, rows].map((all) => Promise.all(all.map(ask))));
    for (const answers of crowd) expectClose(answers, expected[model + kind], tolerance);
    const read = (part) => gateway.metric(`tensorgate_batch_rows_${part}`, { model });
    expect(await read('count')).toBeLessThan(await read('sum'));
  });

  test('resnet, alone and together', async () => {
    const rows = Object.keys(expected.resnet).map((file) => ({
      pixel_values: { b64: readFileSync(join(dir, file), 'base64') },
    }));
    const logits = Object.values(expected.resnet);
    for (const [at, row] of rows.entries())
      expectClose((await gateway.post('/json/resnet', row)).json.logits, logits[at], 1e-4);
    expectClose(
      (await gateway.post('/json/resnet', rows)).json.map((row) => row.logits),
      logits,
      1e-4,
    );
  });
});

test('a model comes from the hub by its name', async () => {
  vi.stubEnv('HF_HOME', scratch());
  onTestFinished(vi.unstubAllEnvs);
  const { stdout, stderr } = await tensorgate('init', 'hf:Xenova/all-MiniLM-L6-v2');
  expect(stderr).toMatch('downloading Xenova/all-MiniLM-L6-v2: onnx/model.onnx');
  vi.stubEnv('HF_ENDPOINT', 'http://127.0.0.1:9');
  const own = await startGateway(parse(stdout));
  const { data } = (await own.post('/v1/embeddings', { model: 'Xenova/all-MiniLM-L6-v2', input: expected.texts[0] }))
    .json;
  expectClose(unit(data[0].embedding), expected.minilm[0]);
});

test('the Python clients work unchanged', async () => {
  const { texts, query, minilm, tokens, sst2, resnet } = expected;
  const got = await runClient('text-clients', 'text_clients.py', {
    url: gateway.url,
    texts,
    query,
    image: join(dir, 'wide.png'),
  });
  for (const client of ['openai', 'langchain', 'ollama', 'features']) expectClose(got[client], minilm);
  expect(got).toMatchObject({
    tokens: tokens.reduce((a, b) => a + b),
    models: [NAMES, NAMES],
    model: 'minilm',
    document: texts[0],
  });
  for (const results of got.cohere) expectClose(results, ranked().slice(0, 3));
  expectClose(got.similarity, [1, minilm[0].reduce((sum, value, at) => sum + value * minilm[1][at], 0)]);
  expect(got.sentiment).toEqual([
    ['NEGATIVE', expect.closeTo(sst2[3][0], 5)],
    ['POSITIVE', expect.closeTo(sst2[3][1], 5)],
  ]);
  const weights = resnet['wide.png'].map(Math.exp).sort((a, b) => b - a);
  expectClose(
    got.image,
    weights.slice(0, 5).map((weight) => weight / weights.reduce((a, b) => a + b)),
    1e-4,
  );
});

/** These servers have other limits on length than the folders, and refuse an empty text. */
const usual = (list) => list.filter((_, at) => ![2, 6].includes(at));

async function configFor(peer) {
  onTestFinished(peer.stop);
  return parse((await tensorgate('init', peer.url, '--batching')).stdout);
}

test('init finds both kinds of model on Infinity, and callers of other protocols reach them', async () => {
  const peer = await startInfinity();
  const own = await startGateway(await configFor(peer));
  const texts = usual(expected.texts);
  expectClose(
    (await own.post('/api/embed', { model: 'minilm', input: texts })).json.embeddings,
    usual(expected.minilm),
  );
  const many = Array.from({ length: 2100 }, () => texts[1]);
  expectClose((await own.post('/tei/minilm/embed', { inputs: many })).json.at(-1), expected.minilm[1]);
  // Infinity gives this reranker no token types, so the measure is its own answer and not the library's.
  const direct = async (raw) => {
    const body = JSON.stringify({ model: 'reranker', query: expected.query, documents: texts, raw_scores: raw });
    const reply = await fetch(`${peer.url}/rerank`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body,
    });
    return (await reply.json()).results.map((each) => [each.index, each.relevance_score]);
  };
  const logits = (await own.post('/tei/reranker/rerank', { query: expected.query, texts, raw_scores: true })).json;
  expectClose(
    logits.map(({ index, score }) => [index, score]),
    await direct(true),
    1e-4,
  );
  const { results } = (await own.post('/v2/rerank', { model: 'reranker', query: expected.query, documents: texts }))
    .json;
  expectClose(
    results.map((each) => [each.index, each.relevance_score]),
    await direct(false),
    1e-4,
  );
});

test('Ollama is an openai backend, and a caller of that protocol gets its very answer', async () => {
  const peer = await startOllama();
  const config = await configFor(peer);
  expect(config).toMatchObject({ backends: { ollama: { type: 'openai', url: `${peer.url}/v1` } } });
  const own = await startGateway(config);
  const texts = usual(expected.texts).slice(0, 3);
  const rows = (
    await own.post(
      '/json/minilm-latest',
      texts.map((text) => ({ text })),
    )
  ).json;
  // Its weights have 16 bits.
  expectClose(
    rows.map(({ embedding }) => embedding),
    usual(expected.minilm).slice(0, 3),
    2e-3,
  );

  const body = { model: 'minilm', input: texts, dimensions: 8 };
  const direct = await (
    await fetch(`${peer.url}/v1/embeddings`, { method: 'POST', body: JSON.stringify(body) })
  ).text();
  const plain = await startModel(config.backends.ollama, { upstreamModel: 'minilm' });
  expect((await plain.post('/v1/embeddings', { ...body, model: 'm' })).text).toBe(direct);
});
