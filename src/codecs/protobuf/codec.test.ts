import { expect, test } from 'vitest';
import { limitMeter } from '../../../test/support/meter.js';
import { codecOf } from './codec.js';

const contents = codecOf('inference.InferTensorContents');
const request = codecOf('inference.ModelInferRequest');
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');

test('a repeated field may come in packed runs and single values, mixed', () => {
  const floats = contents.decode(hex('35 0000803f  32 08 00000040 00004040  35 00008040'));
  expect(floats.fp32_contents).toEqual(Float32Array.of(1, 2, 3, 4));
  const integers = contents.decode(hex('1a 03 01 ac02  18 ffffffffffffffffff01  28 ffffffffffffffffff01'));
  expect(integers.int64_contents).toEqual(BigInt64Array.of(1n, 300n, -1n));
  expect(integers.uint64_contents).toEqual(BigUint64Array.of(2n ** 64n - 1n));
});

test.each(['32 03 000000', '12 02 01 80', '1a 01 ff', '32 08 00'])('the damaged list %s is a 400', (bytes) => {
  expect(() => contents.decode(hex(bytes))).toThrow(expect.objectContaining({ status: 400 }));
});

test('raw contents are views of the message', () => {
  const bytes = request.encode({ raw_input_contents: [Buffer.alloc(100_000, 1)] });
  const [raw] = request.decode(bytes).raw_input_contents;
  expect([raw.length, raw.buffer === bytes.buffer]).toEqual([100_000, true]);
});

test('any text can be a key of a map', () => {
  const parameters = Object.fromEntries([['__proto__', { bool_param: false }]]);
  const read = request.decode(request.encode({ parameters })).parameters;
  expect(Object.entries(read)).toEqual([['__proto__', { bool_param: false }]]);
});

test('millions of tiny fields are refused', () => {
  limitMeter(20 * 2 ** 20);
  const emptyInputs = Buffer.alloc(8_000_000, hex('2a00'));
  expect(() => request.decode(emptyInputs)).toThrow(expect.objectContaining({ status: 413 }));
});
