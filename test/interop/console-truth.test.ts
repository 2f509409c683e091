import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { saveConfig, scratchFolder, serveCommand } from '../support/command.js';
import { openGateway, ROOT, startGateway, startModel } from '../support/gateway.js';
import { moduleBackend, spec, withModels } from '../support/modules.js';
import { cardOf, eventually, labelsOf, open, rowsOf, send, visit } from './browser.js';
import { startTorchserve } from './peers/index.js';

// What the page says must be what happened.

const PHONE = { viewport: { width: 360, height: 640 } };
const IRIS = { type: 'onnx', path: `${ROOT}config/models/iris.onnx` };
const FLOWER = { inputs: [{ name: 'X', columns: ['sl', 'sw', 'pl', 'pw'] }], example: { sl: 6, sw: 3, pl: 5, pw: 2 } };
const giving = (values) =>
  moduleBackend([spec('x')], [spec('y', 'FP32', [-1, values.length])], `() => ({ y: [[${values}]] })`);

test('the demo shows the class and its probabilities in every protocol', async () => {
  const page = await open((await serveCommand(['--demo'])).url);
  await page.getByRole('button', { name: 'Send' }).waitFor();
  const protocols = await page.locator('select option').allInnerTexts();
  expect(protocols.length).toBeGreaterThan(10);
  for (const label of protocols) {
    await page.getByLabel('Protocol').selectOption({ label });
    await send(page);
    expect(await page.locator('.answer').first().innerText(), label).toBe('2');
    expect(await labelsOf(page), label).toEqual(['virginica', 'versicolor', 'setosa']);
  }
});

test('the latency chart gives the times that callers saw', async () => {
  const slow = '({ x }) => new Promise((done) => setTimeout(done, 115, { y: x.data }))';
  const gateway = await startModel(moduleBackend([spec('x')], [spec('y')], slow));
  const page = await open(gateway.url);
  const chart = page.locator('.chart', { hasText: 'Latency' });
  let longest = 0;
  await eventually(async () => {
    const from = performance.now();
    await gateway.post('/json/m', { x: 1 });
    longest = Math.max(longest, performance.now() - from);
    return chart.innerText();
  }).toMatch('p95');
  const shown = (await chart.locator('strong, .second').allInnerTexts()).filter(Boolean).map(Number.parseFloat);
  expect(shown).toHaveLength(2);
  for (const ms of shown) expect([ms > 112, ms < 1.02 * longest]).toEqual([true, true]);
});

test('a real backend that refuses the credentials, or is down, gives its reason, and a new config shows', async () => {
  const peer = await startTorchserve({ tokenAuth: true });
  onTestFinished(() => peer.stop());
  const config = (token, description) => ({
    backends: { ts: { type: 'torchserve', url: peer.url, headers: { authorization: `Bearer ${token}` } } },
    models: { double: { backend: 'ts', description } },
  });
  const gateway = await startGateway(config('wrong-token', 'Before'));
  const page = await open(gateway.url);
  const [health, readiness] = [page.locator('.health'), cardOf(page, 'Readiness')];
  await eventually(() => readiness.innerText()).toMatch(/127\.0\.0\.1.*it answers 40[013]/s);
  expect(await health.innerText()).toBe('Not ready');
  expect(await page.content()).not.toContain('wrong-token');

  await gateway.reload(config(peer.keys.inference, 'After'));
  await page.getByText('After').waitFor();
  await eventually(() => health.innerText()).toBe('Ready');

  await peer.stop();
  await eventually(() => readiness.innerText()).toMatch(/refused/i);
  await eventually(() => health.innerText()).toBe('Not ready');
});

test('traffic shows on the models that answered, for a split and for a fallback', async () => {
  const backends = { old: giving([1]), next: giving([2]), gone: { type: 'v2', url: 'http://127.0.0.1:9' } };
  const models = { both: { split: { old: 1, next: 1 } }, gone: { fallback: 'old' } };
  const gateway = await startGateway(withModels(backends, models));
  const page = await open(gateway.url);
  await visit(page, 'both');
  await eventually(() => page.locator('.chart strong').first().innerText()).toBe('0');
  let byOld = 0;
  for (let call = 0; call < 40; call++) byOld += (await gateway.post('/json/both', { x: 1 })).json.y[0] === 1;
  const counts = async () => (await rowsOf(cardOf(page, 'Who answered'))).slice(1).map((row) => row.slice(0, 2).join());
  await eventually(counts).toEqual([`old,${byOld}`, `next,${40 - byOld}`]);

  await visit(page, 'gone');
  for (let call = 0; call < 3; call++) await gateway.post('/json/gone', { x: 1 });
  await eventually(counts).toEqual(['gone,0', 'old,3']);
  await page.getByText("3 of the last minute's 3 requests fell back to old").waitFor();
  for (const [model, side] of [
    ['gone', 'old'],
    ['both', 'next'],
  ]) {
    await eventually(async () => {
      await gateway.post(`/json/${model}`, { x: 1 });
      return page.locator(`nav a[href="#model=${side}"] small`).innerText();
    }).toMatch(/\d\/s/);
  }
});

test('typed values outlast another page, a new config, and the raw body', async () => {
  const config = (description) => withModels({ iris: IRIS, other: IRIS }, { iris: { ...FLOWER, description } });
  const gateway = await startGateway(config('Before'));
  const page = await open(gateway.url);
  const [field, raw] = [page.getByLabel('pl FP32'), page.getByLabel('Request body')];
  await field.fill('1.25');
  await page.getByLabel('Protocol').selectOption('json');
  await visit(page, 'other');
  await visit(page, 'iris');
  expect(await field.inputValue()).toBe('1.25');

  await gateway.reload(config('After'));
  await page.getByText('After').waitFor();
  expect(await field.inputValue()).toBe('1.25');

  await page.getByText('Raw JSON').click();
  await eventually(() => raw.inputValue()).toContain('1.25');
  await raw.fill((await raw.inputValue()).replace('1.25', '4.5'));
  await page.getByText('Form', { exact: true }).click();
  await eventually(() => field.inputValue()).toBe('4.5');
});

test('scores have their names where the config has labels, and stay numbers where it has none', async () => {
  const backends = { named: giving([0.25, 0.75]), plain: giving([0.25, 0.75]) };
  const labels = join(scratchFolder(), 'labels.txt');
  writeFileSync(labels, 'cat\ndog\n');
  const models = { named: { labels } };
  const page = await open((await startGateway(withModels(backends, models, { example: { x: 1 } }))).url);
  await send(page);
  expect(await labelsOf(page)).toEqual(['dog', 'cat']);
  await visit(page, 'plain');
  expect(await send(page)).toMatch(/0\.25,\s*0\.75/);
  expect(await labelsOf(page)).toEqual([]);
});

test('a gateway that has stopped does not look live, wherever a phone has scrolled', async () => {
  const gateway = await openGateway(withModels({ iris: IRIS, other: IRIS }, { iris: FLOWER }));
  const page = await open(gateway.url, PHONE);
  await cardOf(page, 'Signature').scrollIntoViewIfNeeded();
  await gateway.close();
  const banner = page.getByText('nothing here is live');
  await banner.waitFor();
  const { y, height } = await banner.boundingBox();
  expect([await page.evaluate('scrollY > 0'), y >= 0, y + height <= 640]).toEqual([true, true, true]);
  expect(await page.locator('.health').innerText()).toBe('Unknown');
  expect(await page.locator('.chart strong').allInnerTexts()).toEqual(['–', '–', '–']);

  await page.locator('nav a[href="#model=other"]').click();
  await eventually(() => page.locator('main').innerText()).toBe('Waiting for the gateway to describe other.');
});

test('a config that is rejected is announced until it is mended', async () => {
  const config = withModels({ iris: IRIS });
  const file = saveConfig(config);
  const page = await open((await serveCommand(['--config', file])).url);
  const banner = page.getByText('has been rejected');
  await page.getByRole('heading', { name: 'iris' }).waitFor();
  expect(await banner.isVisible()).toBe(false);
  writeFileSync(file, 'models: [');
  await banner.waitFor();
  writeFileSync(file, JSON.stringify(config));
  await banner.waitFor({ state: 'hidden' });
});

test('broken JSON is placed by line and column', async () => {
  const page = await open((await startModel(IRIS, FLOWER)).url);
  await page.getByText('Raw JSON').click();
  const raw = page.getByLabel('Request body');
  await eventually(() => raw.inputValue()).toContain('{');
  await raw.fill('{\n  "a": [1,\n    ]\n}');
  await page.getByText('at line 3, column 5').waitFor();
});

test('a phone shows every model without an inner scroll', async () => {
  const models = Object.fromEntries(Array.from({ length: 12 }, (_, at) => [`model-number-${at}`, { backend: 'b' }]));
  const page = await open((await startGateway({ backends: { b: IRIS }, models })).url, PHONE);
  await eventually(() => page.locator('nav a').count()).toBe(12);
  const hidden = await page.$$eval('html, nav, nav ul', (all) =>
    all.map(
      (each) => each.scrollWidth - each.clientWidth + (each.closest('nav') ? each.scrollHeight - each.clientHeight : 0),
    ),
  );
  expect(hidden).toEqual([0, 0, 0]);
});
