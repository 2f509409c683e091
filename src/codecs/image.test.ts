import sharp from 'sharp';
import { describe, expect, it, vi } from 'vitest';
import { Cancellation, GONE } from '../core/cancellation.js';
import { Account, Budget } from '../core/memory/budget.js';
import { frame } from './image/layout.js';
import { imageToTensor, looksLikeImage } from './image.js';

const files = (data, mediaType) => ({ name: '', datatype: 'BYTES', shape: [data.length], data, mediaType });
const spec = (shape, datatype = 'UINT8') => ({ name: 'image', datatype, shape });
const raw = (width, height, channels, values) => sharp(Buffer.from(values), { raw: { width, height, channels } });
const plain = (width, height) =>
  sharp({ create: { width, height, channels: 3, background: { r: 200, g: 100, b: 50 } } });
const pair = await raw(2, 1, 3, [10, 20, 30, 40, 50, 60]).png().toBuffer();
const pixels = async (image, shape) => [...(await imageToTensor(files([await image.toBuffer()]), spec(shape))).data];
const refusal = (status, text) => ({ status, message: expect.stringContaining(text) });

it.each(['jpeg', 'png', 'gif', 'webp', 'tiff'])('reads %s, raw or in base64', async (format) => {
  const bytes = await plain(16, 16).toFormat(format).toBuffer();
  const base64 = bytes.toString('base64');
  const images = files([bytes, Buffer.from(base64), Buffer.from(`data:image/${format};base64,${base64}`)]);
  expect(looksLikeImage(images)).toBe(true);
  const { shape, data } = await imageToTensor(images, spec([-1, 3, 1, 1]));
  expect(shape).toEqual([3, 3, 1, 1]);
  expect([...data]).toEqual(
    Array(3)
      .fill([200, 100, 50])
      .flat()
      .map((level) => expect.closeTo(level, -1)),
  );
});

it('takes nothing else for an image, unless it is labelled as one', () => {
  expect(looksLikeImage(files([pair, Buffer.from('hello')]))).toBe(false);
  expect(looksLikeImage(files([Buffer.from('hello')], 'image/png'))).toBe(true);
});

it.each([
  [
    [-1, 3, 1, 2],
    [1, 3, 1, 2],
    [10, 40, 20, 50, 30, 60],
  ],
  [
    [3, -1, -1],
    [1, 3, 1, 2],
    [10, 40, 20, 50, 30, 60],
  ],
  [
    [-1, 1, 2, 3],
    [1, 1, 2, 3],
    [10, 20, 30, 40, 50, 60],
  ],
  [
    [-1, -1, -1, 4],
    [1, 1, 2, 4],
    [10, 20, 30, 255, 40, 50, 60, 255],
  ],
  [
    [-1, 1, 1, 2],
    [1, 1, 1, 2],
    [18, 48],
  ],
])('lays out %j', async (declared, shape, values) => {
  expect(await imageToTensor(files([pair]), spec(declared))).toMatchObject({ shape, data: Uint8Array.from(values) });
});

it('scales, then subtracts the mean, then divides', async () => {
  const settings = { scale: 0.5, mean: [5, 10, 15], std: [2], maxPixels: 2 };
  const { data } = await imageToTensor(files([pair]), spec([-1, 3, 1, 2], 'FP32'), settings);
  expect([...data]).toEqual([0, 7.5, 0, 7.5, 0, 7.5]);
  expect((await imageToTensor(files([pair]), spec([-1, 3, 1, 2], 'FP32'))).data[0]).toBeCloseTo(10 / 255);
});

it('shrinks and enlarges as Pillow does', async () => {
  const noise = Array.from({ length: 35 }, (_, n) => (n * n) % 251);
  expect(await pixels(raw(7, 5, 1, noise).png(), [1, 3, 2])).toEqual([34, 69, 115, 112, 120, 124]);
  expect(await pixels(raw(2, 1, 1, [0, 100]).png(), [1, 2, 4])).toEqual([0, 25, 75, 100, 0, 25, 75, 100]);
});

describe('kinds of image', () => {
  it('turns a photo upright before it crops', async () => {
    const turned = await raw(3, 1, 1, [1, 2, 3]).withMetadata({ orientation: 8 }).png().toBuffer();
    const whole = await imageToTensor(files([turned]), spec([-1, 1, -1, -1]));
    expect(whole).toMatchObject({ shape: [1, 1, 3, 1], data: Uint8Array.of(3, 2, 1) });
    expect([...(await imageToTensor(files([turned]), spec([-1, 1, 1, 1]), { resize: 1 })).data]).toEqual([2]);
  });

  it('keeps the colour under transparent pixels', async () => {
    const clear = raw(2, 2, 4, Array(4).fill([200, 100, 50, 0]).flat()).png();
    expect(await pixels(clear, [3, 1, 1])).toEqual([200, 100, 50]);
  });

  it('reads grey, 16-bit and CMYK', async () => {
    expect(await pixels(raw(1, 1, 1, [77]).toColourspace('b-w').png(), [3, 1, 1])).toEqual([77, 77, 77]);
    expect(await pixels(raw(1, 1, 2, [77, 9]).toColourspace('b-w').png(), [4, 1, 1])).toEqual([77, 77, 77, 9]);
    await expect(pixels(raw(1, 1, 1, [77]).toColourspace('grey16').png(), [3, 1, 1])).rejects.toThrow('has 16 bits');
    expect(await pixels(plain(2, 2).toColourspace('rgb16').png(), [3, 1, 1])).toEqual([200, 100, 50]);
    const cmyk = await pixels(plain(8, 8).toColourspace('cmyk').jpeg(), [3, 1, 1]);
    // The inks of a printer's profile, which Pillow's formula does not undo.
    expect(cmyk).toEqual([207, 78, 16].map((level) => expect.closeTo(level, -0.7)));
  });
});

it.each([
  [500, 375, { width: 341, height: 256 }, 58, 16],
  [427, 640, { width: 256, height: 383 }, 16, 80],
])('frames %ix%i as torchvision does', (width, height, scaled, left, top) => {
  const size = { width: 224, height: 224 };
  expect(frame({ width, height }, size, { resize: 256 })).toEqual({ scaled, crop: { ...size, left, top } });
});

describe('refusals', () => {
  const input = spec([-1, 3, 8, 8]);

  it.each(['jpeg', 'png', 'gif', 'webp', 'tiff'])(
    'refuses a truncated %s, even if the crop is whole',
    async (format) => {
      const noise = Array.from({ length: 64 * 2048 }, (_, n) => (n * n) % 251);
      const bytes = await raw(64, 2048, 1, noise).toFormat(format).toBuffer();
      const cut = files([bytes.subarray(0, Math.floor(bytes.length * 0.9))]);
      await expect(imageToTensor(cut, input, { resize: 8 })).rejects.toMatchObject(refusal(400, 'cut short'));
    },
  );

  it.each([
    [files([Buffer.from('<svg width="8" height="8"/>')], 'image/svg+xml'), input, {}, 415, 'is not a file of'],
    [files([pair], 'image/jpeg'), input, {}, 415, 'is a PNG file'],
    [files([pair]), input, { maxPixels: 1 }, 413, '2x1 pixels'],
    [files(Array(500).fill(pair)), spec([-1, 3, 224, 224]), {}, 413, 'server.maxMemory'],
    [files([pair]), spec([-1, 4], 'FP32'), {}, 415, 'takes "image" as FP32 of shape [-1,4]'],
    [files([pair]), input, { mean: [1, 2] }, 415, '3 channels'],
    [files([pair]), spec([3, 8, 8], 'INT8'), {}, 415, 'not a valid INT8'],
  ])('names the cause (%#)', async (images, declared, settings, status, text) => {
    const payer = { memory: new Account(new Budget(2 ** 28)) };
    await expect(imageToTensor(images, declared, settings, payer)).rejects.toMatchObject(refusal(status, text));
  });

  it('decodes no more images once its caller has gone', async () => {
    const cancellation = new Cancellation();
    const memory = new Account(new Budget(2 ** 28));
    // Each image gives its working memory back when it has been decoded.
    const decoded = vi.spyOn(memory, 'give').mockImplementation(() => cancellation.cancel(GONE));
    const decoding = imageToTensor(files(Array(50).fill(pair)), input, {}, { memory, cancellation });
    await expect(decoding).rejects.toBe(GONE);
    expect(decoded).toHaveBeenCalledTimes(1);
  });
});
