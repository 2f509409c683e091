import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import OpenAI from 'openai';
import { beforeAll, describe, expect, test } from 'vitest';
import { command } from '../support/command.js';
import { openGateway, ROOT, startGateway, startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { EXPECTED, expectClose, FOLDERS, foldersConfig, startFolders, unit } from '../support/text.js';

const { texts, query, embedder, tokens } = EXPECTED;
const ALL = ['embedder', 'reranker', 'classifier', 'pictures'];
const total = tokens.reduce((a, b) => a + b);
const best = [...EXPECTED.reranker.keys()].sort((a, b) => EXPECTED.reranker[b] - EXPECTED.reranker[a]);

let all: Awaited<ReturnType<typeof openGateway>>;
beforeAll(async () => {
  all = await openGateway(foldersConfig(ALL));
  return all.close;
});

describe('OpenAI', () => {
  test('its client gets vectors, usage and models', async () => {
    const client = new OpenAI({ baseURL: `${all.url}/v1`, apiKey: 'none' });
    for (const format of [{}, { encoding_format: 'float' }]) {
      const { data, usage, model } = await client.embeddings.create({
        model: 'owner/embedder',
        input: texts,
        ...format,
      });
      expectClose(
        data.map(({ embedding }) => embedding),
        embedder,
      );
      expect({ model, usage }).toEqual({
        model: 'owner/embedder',
        usage: { prompt_tokens: total, total_tokens: total },
      });
    }
    const { data } = await client.embeddings.create({ model: 'embedder', input: texts[0], dimensions: 2 });
    expectClose(data[0].embedding, unit(embedder[0].slice(0, 2)));
    expect((await client.models.list()).data.map(({ id }) => id)).toEqual(ALL);
    expect(await client.models.retrieve('embedder')).toMatchObject({ id: 'embedder', object: 'model' });
  });

  test('the paths that it shares keep what their other callers read', async () => {
    const gateway = await startFolders(['embedder']);
    expect((await gateway.get('/v1/models')).json.models).toEqual(['embedder']);
    expect(Object.keys((await gateway.get('/v1/models/embedder')).json)).not.toContain('id');
  });

  test.each([
    [{ input: [[1, 2], [3]] }, 400, 'check_embedding_ctx_length=False'],
    [{ input: [1, 2] }, 400, 'holds token ids'],
    [{ input: [] }, 400, 'empty list'],
    [{ input: ['a', null] }, 400, '"input"[1] must be a string'],
    [{ input: 'a', dimensions: 7 }, 400, "the model's vectors have 6"],
    [{ input: 'a', model: 'classifier' }, 400, '"classifier" is one to classify'],
    [{ input: 'a', model: 'embeder' }, 404, 'no model "embeder"'],
  ])('refuses %j', async (body, status, message) => {
    expect(await all.post('/v1/embeddings', { model: 'embedder', ...body })).toMatchObject({
      status,
      json: { error: { message: expect.stringContaining(message), type: 'invalid_request_error' } },
    });
  });

  test('a name in the body counts even where a key may use one model only', async () => {
    const gateway = await startFolders(ALL, {}, { auth: { keys: [{ key: 'k', models: ['embedder'] }] } });
    const statusOf = async (body, path = '/v1/embeddings') =>
      (await gateway.post(path, body, { 'x-api-key': 'k' })).status;
    expect(await statusOf({ input: 'a' })).toBe(200);
    expect(await statusOf({ input: 'a', model: 'other' })).toBe(403);
    expect(await statusOf({ input: 'a', model: 'other' }, '/openai/embedder/v1/embeddings')).toBe(200);
    expect(await statusOf('{"model":"embedder","input":"a","Mod\\u0065l":"other"}')).toBe(400);
  });

  test('reaches any model that takes a text and gives a vector', async () => {
    const server = await startServer(
      ({ method, json }) =>
        (method === 'POST' && { body: { predictions: json.instances.map((text) => [text.length, 0.5]) } }) || undefined,
    );
    const gateway = await startModel({ type: 'kserve-v1', url: server.url });
    const { data } = (await gateway.post('/v1/embeddings', { model: 'm', input: ['a', 'abc'] })).json;
    expect(data.map(({ embedding }) => embedding)).toEqual([
      [1, 0.5],
      [3, 0.5],
    ]);
    expectClose((await gateway.post('/api/embed', { model: 'm:latest', input: 'a', truncate: true })).json.embeddings, [
      unit([1, 0.5]),
    ]);
  });
});

test('TEI', async () => {
  const embedded = await all.post('/tei/embedder/embed', { inputs: texts, prompt_name: 'query' });
  expectClose(embedded.json, EXPECTED.prompted);
  const raw = await all.post('/tei/embedder', { inputs: texts, normalize: false });
  expectClose(raw.json.map(unit), embedder);
  expect(Math.abs(Math.hypot(...raw.json[0]) - 1)).toBeGreaterThan(0.01);
  expect(raw.headers['x-compute-tokens']).toBe(String(total));

  const ranked = (await all.post('/rerank?model_name=reranker', { query, texts, return_text: true })).json;
  expect(ranked.map(({ index, text }) => [index, text])).toEqual(best.map((at) => [at, texts[at]]));
  const logits = (await all.post('/tei/reranker/rerank', { query, texts, raw_scores: true })).json;
  expectClose(
    logits.map(({ score }) => 1 / (1 + Math.exp(-score))),
    best.map((at) => EXPECTED.reranker[at]),
  );
  expectClose(
    (await all.post('/tei/reranker/predict', { inputs: [query, texts[0]] })).json[0].score,
    EXPECTED.reranker[0],
  );

  const labelled = (await all.post('/predict', { model: 'classifier', inputs: texts.map((text) => [text]) })).json;
  expect(labelled).toEqual(
    EXPECTED.classifier.map((row) => row.map(({ label, score }) => ({ label, score: expect.closeTo(score, 5) }))),
  );
  expect((await all.get('/tei/classifier/info')).json.model_type.classifier.id2label).toEqual({
    0: 'bad',
    1: 'fair',
    2: 'good',
  });
  expect(await all.post('/tei/embedder/embed', { inputs: texts, truncate: false })).toMatchObject({
    status: 400,
    json: { error_type: 'Validation' },
  });
  expect((await all.post('/tei/embedder/tokenize', { inputs: 'a' })).status).toBe(501);
});

test.each([
  ['/v1/rerank', texts.map((text, id) => ({ text, id })), { text: texts[best[0]], id: best[0] }],
  ['/v1/rerank', texts, { text: texts[best[0]] }],
  ['/v2/rerank', texts, undefined],
  ['/rerank', texts, texts[best[0]]],
])('rerank at %s', async (path, documents, document) => {
  const { results } = (await all.post(path, { model: 'reranker', query, documents, top_n: 2, return_documents: true }))
    .json;
  expect(results.map(({ index }) => index)).toEqual(best.slice(0, 2));
  expect(results[0]).toEqual({
    index: best[0],
    relevance_score: expect.closeTo(EXPECTED.reranker[best[0]], 5),
    document,
  });
});

test('Ollama', async () => {
  const { embeddings, prompt_eval_count } = (
    await all.post('/api/embed', { model: 'embedder:latest', input: texts, dimensions: 99 })
  ).json;
  expectClose(embeddings, embedder);
  expect(prompt_eval_count).toBe(total);
  expect((await all.post('/api/embed', { model: 'embedder' })).json.embeddings).toEqual([]);
  expectClose((await all.post('/api/embeddings', { model: 'embedder', prompt: texts[0] })).json.embedding, embedder[0]);
});

test("Hugging Face's tasks", async () => {
  const ask = async (model, body) => (await all.post(`/huggingface/${model}`, body)).json;
  expectClose(await ask('embedder', { inputs: texts }), embedder);
  const cosine = embedder[0].reduce((sum, value, at) => sum + value * embedder[1][at], 0);
  expectClose(await ask('embedder', { inputs: { source_sentence: texts[0], sentences: texts.slice(0, 2) } }), [
    1,
    cosine,
  ]);
  const [{ label, score }] = EXPECTED.classifier[0];
  expect(await ask('classifier', { inputs: texts[0], parameters: { top_k: 1 } })).toEqual([
    [{ label, score: expect.closeTo(score, 5) }],
  ]);

  const photo = readFileSync(join(ROOT, 'test/fixtures/images/photo.png'));
  const weights = EXPECTED.pictures.map(Math.exp);
  const ranked = await ask('pictures', photo);
  expect(ranked[0].label).toBe(['cat', 'dog', 'bird'][weights.indexOf(Math.max(...weights))]);
  expectClose(ranked[0].score, Math.max(...weights) / weights.reduce((a, b) => a + b));
  const logits = await ask('pictures', {
    inputs: photo.toString('base64'),
    parameters: { top_k: 1, function_to_apply: 'none' },
  });
  expectClose(
    logits.map((each) => each.score),
    Math.max(...EXPECTED.pictures),
  );
});

describe('as backends', () => {
  /** A server of these protocols that takes at most four texts, in front of the tiny models. */
  async function startStrict() {
    const inner = await startFolders(ALL);
    return startServer(async ({ method, path, bytes }) => {
      const body = method === 'POST' ? JSON.parse(bytes) : undefined;
      const list = body?.input ?? body?.inputs ?? body?.texts ?? body?.documents;
      if (Array.isArray(list) && list.length > 4) return { status: 422, body: { error: 'too many' } };
      const { status, json, text } = await inner
        .send(method, path, body)
        .then((reply) => (reply.text ? reply : { ...reply.headers, status: 200 }));
      return { status, body: path.endsWith('/info') ? { ...json, max_client_batch_size: 4 } : text };
    });
  }

  describe.each([false, true])('with batching %s, a list beyond the limit is cut and rejoined', (batching) => {
    test.each([
      ['openai', '/v1', { maxRows: 4 }],
      ['tei', '/tei/embedder', {}],
    ])('%s embeds', async (type, path, keys) => {
      const server = await startStrict();
      const gateway = await startModel(
        { type, url: server.url + path, ...keys },
        { upstreamModel: 'embedder', batching },
      );
      expectClose((await gateway.post('/embed', { inputs: texts })).json, embedder);
      const { data, usage } = (await gateway.post('/v1/embeddings', { model: 'm', input: texts })).json;
      expectClose(
        data.map(({ embedding }) => embedding),
        embedder,
      );
      if (type === 'openai' && !batching) expect(usage.prompt_tokens).toBe(total);
    });

    test.each([
      ['rerank', '', { maxRows: 4 }],
      ['tei', '/tei/reranker', {}],
    ])('%s reranks, and never mixes queries', async (type, path, keys) => {
      const server = await startStrict();
      const gateway = await startModel(
        { type, url: server.url + path, ...keys },
        { upstreamModel: 'reranker', batching: batching && { maxInFlight: 1 } },
      );
      const queries = { reranker: query, longQuery: texts.at(-1).slice(0, 130) };
      await Promise.all(
        Object.entries(queries).flatMap(([key, asked]) =>
          texts.map(async (text, at) =>
            expectClose((await gateway.post('/json/m', { query: asked, text })).json.score, EXPECTED[key][at]),
          ),
        ),
      );
      const mixed = Object.values(queries).map((asked) => ({ query: asked, text: texts[0] }));
      expectClose(
        (await gateway.post('/json/m', mixed)).json.map(({ score }) => score),
        [EXPECTED.reranker[0], EXPECTED.longQuery[0]],
      );
      const { results } = (await gateway.post('/v1/rerank', { model: 'm', query, documents: texts, top_n: 3 })).json;
      expect(results.map(({ index }) => index)).toEqual(best.slice(0, 3));
    });
  });

  test('tei classifies', async () => {
    const server = await startStrict();
    const gateway = await startModel({ type: 'tei', url: `${server.url}/tei/classifier` });
    const [ranked] = (await gateway.post('/huggingface/m', { inputs: texts[0] })).json;
    expect(ranked).toEqual(
      EXPECTED.classifier[0].map(({ label, score }) => ({ label, score: expect.closeTo(score, 5) })),
    );
  });

  test('with `text.from`, callers who share a call each get their true count', async () => {
    const server = await startStrict();
    const model = {
      upstreamModel: 'embedder',
      batching: { maxInFlight: 1 },
      text: { from: join(FOLDERS, 'embedder') },
    };
    const gateway = await startModel({ type: 'openai', url: `${server.url}/v1`, maxRows: 4 }, model);
    const crowd = [...texts, ...texts, ...texts];
    const replies = await Promise.all(crowd.map((input) => gateway.post('/v1/embeddings', { model: 'm', input })));
    expect(replies.map(({ json }) => json.usage.prompt_tokens)).toEqual([...tokens, ...tokens, ...tokens]);
    expect(server.posts().length).toBeLessThan(crowd.length);
  });

  test('results are placed by their index, floats are taken for base64, and what cannot be asked for is refused', async () => {
    const data = [
      { index: 1, embedding: [0, 1] },
      { index: 0, embedding: [1, 0] },
    ];
    const server = await startServer(() => ({ body: { data } }));
    const gateway = await startModel({ type: 'openai', url: server.url });
    expect((await gateway.post('/embed', { inputs: ['a', 'b'] })).json).toEqual([
      [1, 0],
      [0, 1],
    ]);
    expect((await gateway.post('/embed', { inputs: ['a', 'b', 'c'] })).status).toBe(502);
    expect((await gateway.post('/embed', { inputs: 'a', truncate: false })).json.error).toMatch(
      'cannot honour truncate: false',
    );
  });

  test('init tells them apart', async () => {
    const listed = [
      { id: 'a/embed', owned_by: 'infinity', capabilities: ['embed'] },
      { id: 'rank', capabilities: ['rerank'] },
    ];
    const infinity = await startServer(({ path }) =>
      path === '/models' ? { body: { object: 'list', data: listed } } : undefined,
    );
    const info = { model_id: 'BAAI/bge', model_type: { reranker: {} }, max_client_batch_size: 32, version: '1.9.3' };
    const tei = await startServer(({ path }) => (path === '/info' ? { body: info } : undefined));
    const { stdout } = await command('init', infinity.url, `${tei.url}/rerank`, join(FOLDERS, 'classifier'));
    const { parse } = await import('yaml');
    const config = parse(stdout);
    expect(config).toMatchObject({
      backends: {
        infinity: { type: 'openai', url: infinity.url },
        rerank: { type: 'rerank', route: '/rerank' },
        tei: { type: 'tei' },
      },
      models: {
        'a-embed': { upstreamModel: 'a/embed' },
        rank: { backend: 'rerank' },
        bge: { backend: 'tei' },
        classifier: { batching: true },
      },
    });
    await startGateway(config);
  });
});
