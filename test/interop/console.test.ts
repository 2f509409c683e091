import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import sharp from 'sharp';
import { describe, expect, it } from 'vitest';
import { startGateway, startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { startV2, tensor } from '../support/v2.js';
import { eventually, labelsOf, open, send } from './browser.js';

const MARKUP = `<img src=x onerror="document.title='run'">&amp;`;
const IRIS = { type: 'onnx', path: 'config/models/iris.onnx' };
const FLOWER = {
  batching: true,
  inputs: [{ name: 'X', columns: ['sl', 'sw', 'pl', 'pw'] }],
  defaultOutputs: ['output_label'],
  example: { sl: 6.7, sw: 3, pl: 5.2, pw: 2.3 },
};
const onnx = (name) => ({ type: 'onnx', path: `test/fixtures/onnx/${name}.onnx` });

describe('the console', () => {
  it('answers in every protocol, ranks probabilities, and gives lines that run', async () => {
    const gateway = await startModel(IRIS, FLOWER);
    const page = await open(gateway.url);
    await send(page);
    expect(await labelsOf(page)).toEqual(['class 2', 'class 1', 'class 0']);
    expect(await page.locator('table').last().innerText()).toMatch(/X\s+FP32\s+\[-1, 4\]/);

    const protocols = await page.locator('select option').allInnerTexts();
    expect(protocols).toHaveLength(11);
    for (const label of protocols) {
      await page.getByLabel('Protocol').selectOption({ label });
      await send(page);
      expect(await page.locator('.answer').first().innerText(), label).toBe('2');
    }

    await page.getByLabel('Protocol').selectOption('json');
    await page.getByLabel('pl FP32').fill('1.4');
    await page.getByLabel('pw FP32').fill('.2');
    const line = () => page.locator('.snippet').innerText();
    await eventually(line).toContain('"pw":0.2');
    expect((await promisify(execFile)('sh', ['-c', await line()])).stdout).toBe('{"output_label":0}');
    await page.getByText('Python').click();
    expect(await line()).toContain('/json/m", json={"sl": 6.7, "sw": 3, "pl": 1.4, "pw": 0.2})');

    await page.getByLabel('pl FP32').fill('long');
    expect(await send(page)).toBe('pl needs a number');
  });

  it('draws live traffic', async () => {
    const gateway = await startModel(IRIS, FLOWER);
    const page = await open(gateway.url);
    await eventually(async () => {
      await gateway.post('/json/m', [FLOWER.example, FLOWER.example, FLOWER.example]);
      return (await page.locator('.chart strong').allInnerTexts()).join(' ');
    }).toMatch(/^[\d.]+ [\d.,]+ 3$/);
    expect(await page.locator('.chart path.area[d^="M"]').count()).toBe(3);
  });

  it('keeps 64-bit integers and NaN, in the form and in raw JSON', async () => {
    const page = await open((await startModel(onnx('types'))).url);
    await page.getByLabel(/^int64/).fill('9007199254740993');
    await page.getByLabel(/^uint64/).fill('18446744073709551615');
    await page.getByLabel(/^fp64/).fill('NaN');
    await page.getByLabel('Protocol').selectOption('tfserving');
    expect(await send(page)).toMatch(/18446744073709551615.*9007199254740993.*fp64_out\s+NaN/s);

    await page.getByText('Raw JSON').click();
    const raw = page.getByLabel('Request body');
    await eventually(() => raw.inputValue()).toContain('"int64": 9007199254740993');
    await raw.fill((await raw.inputValue()).replace('0993', '0995'));
    expect(await send(page)).toContain('9007199254740995');
    await raw.fill('{"instance": [1]}');
    expect(await send(page)).toContain('instances');
  });

  it('shows names, answers and errors as text', async () => {
    const metadata = { inputs: [{ name: MARKUP, datatype: 'BYTES', shape: [-1] }] };
    const { backend } = await startV2(
      ({ inputs: [{ data }] }) => {
        if (data[0] === 'fail') throw new Error(MARKUP);
        return { outputs: [tensor(MARKUP, 'BYTES', [1], data)] };
      },
      { metadata },
    );
    const models = { first: { backend: MARKUP }, [MARKUP]: { backend: MARKUP, description: MARKUP } };
    const page = await open((await startGateway({ backends: { [MARKUP]: backend }, models })).url);
    await page.getByRole('link', { name: MARKUP }).click();
    await eventually(() => page.locator('h1').innerText()).toBe(MARKUP);
    await page.locator('textarea').fill(MARKUP);
    await send(page);
    expect(await page.locator('.outputs h3, .answer').allInnerTexts()).toEqual([MARKUP, MARKUP]);
    await page.locator('textarea').fill('fail');
    expect(await send(page)).toContain(MARKUP);
    expect(await page.locator('main img, nav img').count()).toBe(0);
  });

  it('asks for a key, and then works by keyboard alone', async () => {
    const gateway = await startGateway({
      backends: { b: IRIS },
      models: { other: { backend: 'b' }, mine: { backend: 'b', ...FLOWER } },
      auth: { keys: [{ key: 'open-sesame', models: ['mine'] }] },
    });
    const page = await open(gateway.url);
    const { keyboard } = page;
    await page.getByLabel('API key').waitFor();
    await keyboard.type('wrong\n');
    await page.getByText('That key was not accepted').waitFor();
    await keyboard.type('open-sesame\n');
    await page.getByRole('heading', { name: 'mine' }).waitFor();
    expect(await page.locator('nav a').allInnerTexts()).toEqual([expect.stringContaining('mine')]);

    const field = page.getByLabel('pl FP32').and(page.locator(':focus'));
    for (let presses = 0; presses < 12 && (await field.count()) === 0; presses++) await keyboard.press('Tab');
    await keyboard.type('1.4');
    await keyboard.press('Tab');
    await keyboard.type('0.2\n');
    await eventually(async () => (await labelsOf(page))[0]).toBe('class 0');
    await eventually(() => page.locator('.snippet').innerText()).toContain('$TENSORGATE_KEY');
    expect((await page.content()) + page.url()).not.toContain('open-sesame');

    const download = page.waitForEvent('download');
    await page.getByRole('link', { name: 'OpenAPI' }).press('Enter');
    expect((await download).suggestedFilename()).toBe('openapi.json');
    await page.getByRole('button', { name: 'Forget key' }).press('Enter');
    await page.getByLabel('API key').waitFor();
  });

  it('uploads an image, to a tensor model and to TorchServe', async () => {
    const create = { width: 16, height: 16, channels: 3, background: { r: 0, g: 255, b: 128 } };
    const buffer = await sharp({ create }).png().toBuffer();
    const torchserve = await startServer(() => ({ body: { cat: 0.25, [MARKUP]: 0.75 } }));
    const gateway = await startGateway({
      backends: { pixels: onnx('pixels'), ts: { type: 'torchserve', url: torchserve.url } },
      models: { pixels: { backend: 'pixels', topK: 3 }, pets: { backend: 'ts', accepts: ['image/png'] } },
    });
    const page = await open(gateway.url);
    for (const [name, ranking] of [
      ['pixels', ['1', '2', '0']],
      ['pets', [MARKUP, 'cat']],
    ]) {
      await page.getByRole('link', { name }).click();
      await page.getByRole('heading', { name }).waitFor();
      await page.locator('input[type=file]').setInputFiles({ name: 'my cat.png', mimeType: 'image/png', buffer });
      await send(page);
      expect(await labelsOf(page)).toEqual(ranking);
      await eventually(() => page.locator('.snippet').innerText()).toContain("--data-binary '@my cat.png'");
    }
    expect(torchserve.posts()[0].bytes).toEqual(buffer);
  });

  it('fits a narrow dark screen behind a path prefix, with a backend down', async () => {
    const down = await startServer(() => ({ status: 503 }));
    const gateway = await startGateway({
      backends: { b: IRIS, down: { type: 'v2', url: down.url } },
      models: { ['long'.repeat(20)]: { backend: 'b', ...FLOWER }, broken: { backend: 'down' } },
    });
    const proxy = await startServer(async ({ method, path, bytes }) => {
      if (!path.startsWith('/ml/gate/')) return undefined;
      const reply = await gateway.send(method, path.slice('/ml/gate'.length), method === 'POST' ? bytes : undefined);
      return { status: reply.status, headers: reply.headers, body: reply.bytes };
    });
    const page = await open(`${proxy.url}/ml/gate`, { viewport: { width: 320, height: 640 }, colorScheme: 'dark' });
    expect(await send(page)).toContain('class 2');
    expect(await page.locator('.snippet').innerText()).toContain(`${proxy.url}/ml/gate/v2/`);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(320);
    expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe('rgb(15, 17, 23)');
    await page.getByRole('link', { name: 'broken not ready' }).click();
    await page.getByText('so the signature is not known').waitFor();
  });
});
