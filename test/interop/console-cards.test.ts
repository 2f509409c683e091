import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startGateway } from '../support/gateway.js';
import { moduleBackend, spec, withModels } from '../support/modules.js';
import { FOLDERS } from '../support/text.js';
import { cardOf, eventually, labelsOf, open, rowsOf, visit } from './browser.js';

const times = (factor) =>
  moduleBackend([spec('x')], [spec('y')], `({ x }) => ({ y: x.data.map((v) => ${factor} * v) })`);

test('sentences get their similarity, ranking and labels', async () => {
  const backends = Object.fromEntries(
    ['embedder', 'reranker', 'classifier'].map((name) => [name, { type: 'onnx', path: join(FOLDERS, name) }]),
  );
  const gateway = await startGateway(withModels(backends));
  const page = await open(gateway.url);
  const texts = ['the cat sat', 'a good dog'];
  const submit = async (name, verb) => {
    await visit(page, name);
    await page.getByLabel('one on each line').fill(texts.join('\n'));
    await page.getByRole('button', { name: verb }).click();
  };

  await submit('embedder', 'Compare');
  const [a, b] = (await gateway.post('/v1/embeddings', { model: 'embedder', input: texts })).json.data;
  const cosine = a.embedding.reduce((sum, value, at) => sum + value * b.embedding[at], 0).toFixed(2);
  await eventually(() => page.locator('.similarity td').allInnerTexts()).toEqual(['1.00', cosine, cosine, '1.00']);

  await submit('reranker', 'Rank');
  const { results } = (await gateway.post('/v1/rerank', { model: 'reranker', query: 'train times', documents: texts }))
    .json;
  await eventually(() => labelsOf(page)).toEqual(results.map(({ index }) => texts[index]));

  await submit('classifier', 'Classify');
  const { json } = await gateway.post('/tei/classifier/predict', { inputs: texts.map((text) => [text]) });
  await eventually(() => labelsOf(page)).toEqual(json.flat().map(({ label }) => label));
});

test("a pipeline's graph counts each step's calls", async () => {
  const steps = {
    first: { model: 'twice', inputs: { x: 'input.x' } },
    second: { model: 'twice', inputs: { x: 'first.y' }, when: { value: 'first.y', atLeast: 5 } },
  };
  const models = { chain: { pipeline: { steps, outputs: { y: ['second.y', 'first.y'] } } } };
  const gateway = await startGateway(withModels({ twice: times(2) }, models));
  const page = await open(gateway.url);
  await eventually(() => page.locator('.chart strong').first().innerText()).toBe('0');
  for (const x of [1, 2, 3]) await gateway.post('/json/chain', { x });
  await eventually(() => page.locator('.graph g').allTextContents()).toEqual([
    expect.stringMatching(/^first: twice.*3 calls, [\d.]+ ms$/),
    expect.stringMatching(/^second: twice.*first\.y.*1 call, [\d.]+ ms$/),
  ]);
  expect(await page.locator('.graph path').count()).toBe(1);
});

test('only the step that broke is shown as failed, in text that a phone does not shrink', async () => {
  const backends = {
    slow: moduleBackend(
      [spec('x')],
      [spec('y')],
      '({ x }) => new Promise((done) => setTimeout(done, 5000, { y: x.data }))',
    ),
    broken: moduleBackend([spec('x')], [spec('y')], "() => { throw new Error('no'); }"),
  };
  const steps = { slow: { model: 'slow' }, broken: { model: 'broken' } };
  const models = { both: { pipeline: { steps, outputs: { a: 'slow.y', b: 'broken.y' } } } };
  const gateway = await startGateway(withModels(backends, models));
  const page = await open(gateway.url, { viewport: { width: 360, height: 640 } });
  await eventually(() => page.locator('.chart strong').first().innerText()).toBe('0');
  await gateway.post('/json/both', { x: 1 });
  await page.getByText("1 of the last minute's 1 requests failed").waitFor();
  expect(await page.locator('.graph .figures').allTextContents()).toEqual([
    '0 calls',
    expect.stringMatching('1 failed'),
  ]);
  expect((await page.locator('.graph rect').first().boundingBox()).width).toBeGreaterThan(200);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
});

test('a model shows its shadow, its drift and what its batcher has learned', async () => {
  const verdict = '({ x }) => ({ is_drift: [x.data[0] > 1 ? 1 : 0] })';
  const drift = moduleBackend([spec('x')], [spec('is_drift', 'INT32', [1])], verdict);
  const live = { batching: true, shadow: { model: 'next' }, monitor: { model: 'drift', rows: 2 } };
  const gateway = await startGateway(withModels({ live: times(2), next: times(3), drift }, { live }));
  const page = await open(gateway.url);
  await page.getByText('has not judged a window').waitFor();
  for (const x of [0, 0]) await gateway.post('/json/live', { x });
  await page.getByText('has not drifted').waitFor();
  for (const x of [4, 4]) await gateway.post('/json/live', { x });
  await page.getByText('window has drifted').waitFor();
  await page.getByText('2 rows agree, 2 disagree, and 0 met an error').waitFor();
  expect(await rowsOf(cardOf(page, 'Shadow: next'))).toContainEqual(['y', '2', '4', expect.anything()]);
  expect(await cardOf(page, 'Batching').innerText()).toMatch(/A call takes about [\d.]+ ms/);
});
