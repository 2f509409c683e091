import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';

const fixture = (name) => readFileSync(`test/fixtures/images/${name}`);
const PILLOW = JSON.parse(fixture('expected.json').toString());

/** What a graph that fixes no size is given. */
async function pixelsOf(file, image, model = {}) {
  const backend = { type: 'onnx', path: 'test/fixtures/onnx/any_size.onnx' };
  const { post } = await startModel(backend, { image: { scale: 1, ...image }, ...model });
  return (await post('/predictions/m', fixture(file))).json;
}

test.each([
  ['cmyk.jpg', {}, 'cmyk.jpg', 1],
  ['photo.bmp', {}, 'photo.bmp', 0],
  ['palette.bmp', {}, 'palette.bmp', 0],
  ['bilevel.bmp', {}, 'bilevel.bmp', 0],
  ['plain.avif', {}, 'plain.avif', 2],
  ['turned.png', {}, 'upright', 0],
  ['turned.png', { exif: 'ignore' }, 'photo', 0],
  ['photo.png', { channels: 'bgr' }, 'bgr', 0],
  ['photo.png', { size: [9, 7], resample: 'bicubic' }, 'bicubic', 0],
  ['photo.png', { size: 5, fit: 'letterbox' }, 'letterbox', 0],
  ['photo.png', { size: 3, fit: 'crop' }, 'crop', 0],
])("%s with %j gives Pillow's pixels", async (file, image, name, slack) => {
  const [ours, theirs] = [await pixelsOf(file, image), PILLOW[name]];
  expect([ours.length, ours[0].length, ours[0][0].length]).toEqual([3, theirs[0].length, theirs[0][0].length]);
  const gaps = ours.flat(2).map((level, at) => Math.abs(level - theirs.flat(2)[at]));
  expect(Math.max(...gaps)).toBeLessThanOrEqual(slack);
});

test('sixteen bits of grey keep their numbers', async () => {
  const inputs = [{ name: 'x', shape: [-1, 1, -1, -1] }];
  expect((await pixelsOf('grey16.png', {}, { inputs })).flat(2)).toEqual([0, 1000, 2000, 4095]);
});
