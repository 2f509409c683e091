import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import sharp from 'sharp';
import { describe, expect, it, onTestFinished } from 'vitest';
import { writeMultipart } from '../../src/codecs/form.js';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { startV2, tensor } from '../support/v2.js';

/** Takes `[N,3,8,8]` and gives the mean of each channel. */
const PIXELS = { type: 'onnx', path: 'test/fixtures/onnx/pixels.onnx' };
const filled = (background, width = 20, height = 12, channels = 3) =>
  sharp({ create: { width, height, channels, background } });
const PNG = await filled({ r: 51, g: 255, b: 153 }).png().toBuffer();
const MEANS = [0.2, 1, 0.6];
const BASE64 = PNG.toString('base64');
const typed = (type) => ({ 'content-type': type });
const near = (values) => values.map((value) => expect.closeTo(value, 4));

/** A V2 model that answers with the tensor it was given. */
const startEcho = (datatype, shape, delayMs = 0) =>
  startV2(({ inputs }) => sleep(delayMs, { outputs: inputs }), {
    metadata: { inputs: [tensor('x', datatype, shape)] },
  });

const grey = (width, height, levels) =>
  sharp(Buffer.from(levels), { raw: { width, height, channels: 1 } }).toColourspace('b-w');

describe('an image for a model that takes numbers', () => {
  const upload = writeMultipart([{ name: 'data', filename: 'a.png', body: PNG }]);

  it.each([
    ['a raw file, as curl -T sends it', 'PUT', '/predictions/m', PNG, {}],
    ['a file that curl labels as a form', 'POST', '/predictions/m', PNG, typed('application/x-www-form-urlencoded')],
    ['multipart', 'POST', '/predictions/m', upload.body, upload.headers],
    [
      'base64 in a form',
      'POST',
      '/predictions/m',
      `data=${encodeURIComponent(BASE64)}`,
      typed('application/x-www-form-urlencoded'),
    ],
    ['base64 in JSON', 'POST', '/predictions/m', { data: BASE64 }, {}],
    ['b64 in JSON', 'POST', '/predictions/m', { body: { b64: BASE64 } }, {}],
    ["DJL's image/png", 'POST', '/djl/m/invocations', PNG, typed('image/png')],
    ["SageMaker's application/x-image", 'POST', '/endpoints/m/invocations', PNG, typed('application/x-image')],
  ])('is decoded from %s', async (_, method, path, body, headers) => {
    const gateway = await startModel(PIXELS);
    expect((await gateway.send(method, path, body, headers)).json).toEqual(near(MEANS));
  });

  it('is decoded from each of several instances', async () => {
    const gateway = await startModel(PIXELS);
    const red = (await filled('red', 3, 30).png().toBuffer()).toString('base64');
    const { json } = await gateway.post('/predictions/m', { instances: [{ data: BASE64 }, { data: red }] });
    expect(json).toEqual({ predictions: [near(MEANS), near([1, 0, 0])] });
  });

  it('is scaled and normalised as the config says', async () => {
    const gateway = await startModel(PIXELS, { image: { scale: 1, mean: [1, 5, 3], std: 50 } });
    expect((await gateway.post('/predictions/m', PNG)).json).toEqual(near([1, 5, 3]));
  });

  it('gets its size, layout and datatype from the signature, and loses its alpha', async () => {
    const gateway = await startModel((await startEcho('UINT8', [-1, 1, 2, 3])).backend);
    const image = await filled({ r: 10, g: 20, b: 30, alpha: 1 }, 5, 5, 4).png().toBuffer();
    expect((await gateway.post('/predictions/m', image)).text).toBe('[[[10,20,30],[10,20,30]]]');
  });

  it('is cropped at its centre, and grey fills three channels', async () => {
    const gateway = await startModel((await startEcho('UINT8', [-1, 3, 1, 1])).backend, { image: { resize: 1 } });
    const image = await grey(3, 1, [0, 77, 255]).png().toBuffer();
    expect((await gateway.post('/predictions/m', image)).text).toBe('[[[77]],[[77]],[[77]]]');
  });

  it('is turned as its EXIF says', async () => {
    const gateway = await startModel((await startEcho('UINT8', [-1, 1, -1, -1])).backend);
    const image = await grey(2, 1, [0, 255]).withMetadata({ orientation: 6 }).png().toBuffer();
    expect((await gateway.post('/predictions/m', image)).text).toBe('[[[0],[255]]]');
  });

  it('goes without a batch axis to a model that has none', async () => {
    const gateway = await startModel((await startEcho('UINT8', [3, 1, 1])).backend);
    expect((await gateway.post('/predictions/m', PNG)).text).toBe('[[[51]],[[255]],[[153]]]');
  });

  it('shares a backend call with images of other sizes', async () => {
    const v2 = await startEcho('UINT8', [-1, 1, 1, 3], 50);
    const gateway = await startModel(v2.backend, { batching: { maxInFlight: 1 } });
    const levels = [0, 1, 2, 3, 4, 5, 6, 7];
    const images = await Promise.all(
      levels.map((r) =>
        filled({ r, g: 0, b: 0 }, r + 1)
          .png()
          .toBuffer(),
      ),
    );
    const replies = await Promise.all(images.map((image) => gateway.post('/predictions/m', image)));
    expect(replies.map(({ json }) => json)).toEqual(levels.map((r) => [[[r, 0, 0]]]));
    expect(v2.posts().length).toBeLessThan(levels.length);
  });

  it.each([
    ['cut short', PNG.subarray(0, 60), 'image/png', {}, 400, /PNG/],
    ['of another format than its label', PNG, 'image/jpeg', {}, 415, /is a PNG/],
    ['no image at all', 'hello', 'image/png', {}, 415, /not a file of these formats/],
    ['an unlabelled file of another kind', Buffer.from([0, 1, 2]), undefined, {}, 415, /neither JSON nor an image/],
    ['above the pixel limit', PNG, 'image/png', { maxPixels: 100 }, 413, /pixels/],
  ])('is refused when it is %s', async (_, body, type, image, code, cause) => {
    const gateway = await startModel(PIXELS, { image });
    const { status, json } = await gateway.post('/predictions/m', body, typed(type));
    expect([status, json.message]).toEqual([code, expect.stringMatching(cause)]);
  });
});

describe('a classifier with topK', () => {
  function labelsFile(text) {
    const folder = mkdtempSync(join(tmpdir(), 'tensorgate-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, 'labels'), text);
    return join(folder, 'labels');
  }

  it.each(['/predictions/m', '/djl/m/invocations', '/endpoints/m/invocations'])(
    "answers with TorchServe's ranked label map at %s",
    async (path) => {
      const gateway = await startModel(PIXELS, { labels: labelsFile('red\ngreen\nblue\n'), softmax: true, topK: 2 });
      const total = MEANS.reduce((sum, mean) => sum + Math.exp(mean), 0);
      expect(Object.entries((await gateway.post(path, PNG)).json)).toEqual([
        ['green', expect.closeTo(Math.exp(1) / total, 4)],
        ['blue', expect.closeTo(Math.exp(0.6) / total, 4)],
      ]);
    },
  );

  it('keeps the ranking where the labels are class indexes', async () => {
    const gateway = await startModel(PIXELS, { topK: 3 });
    expect((await gateway.post('/predictions/m', PNG)).text.match(/"\d"/g)).toEqual(['"1"', '"2"', '"0"']);
  });
});

it.each([
  ['image/png', PNG],
  ['audio/wav', Buffer.from('RIFF\xff\0\0\0WAVE', 'latin1')],
])('passes %s untouched to a BYTES input', async (type, file) => {
  const server = await startServer(({ method }) => (method === 'POST' ? { body: { outputs: [1] } } : undefined));
  const inputs = [{ name: 'file', datatype: 'BYTES', shape: [-1] }];
  const gateway = await startModel({ type: 'tfserving', url: server.url }, { inputs });
  expect((await gateway.post('/predictions/m', file, typed(type))).text).toBe('1');
  expect(server.posts()[0].json).toEqual({ inputs: [{ b64: file.toString('base64') }] });
});
