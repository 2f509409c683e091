import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { cast } from './cast.js';
import { DATATYPES } from './datatype.js';
import { fromHalf, toHalf } from './half.js';
import { rawOf, tensorFromRaw } from './raw.js';
import { withShape } from './tensor.js';

const doubles = (...values) => ({
  name: 'x',
  datatype: 'FP64',
  shape: [1, values.length],
  data: Float64Array.from(values),
});
const longs = (...values) => ({
  name: 'x',
  datatype: 'INT64',
  shape: [values.length],
  data: BigInt64Array.from(values),
});
const strings = (...values) => ({
  name: 's',
  datatype: 'BYTES',
  shape: [],
  data: values.map((value) => Buffer.from(value)),
});

describe('cast', () => {
  test('takes nulls alone for text and for numbers, as a capture or a file may have typed them either way', () => {
    const nulls = Uint8Array.of(1, 1);
    const text = cast({ ...doubles(Number.NaN, Number.NaN), nulls }, 'BYTES');
    expect(text).toMatchObject({ datatype: 'BYTES', shape: [1, 2], data: strings('', '').data, nulls });
    expect(cast(text, 'FP32')).toMatchObject({ data: Float32Array.of(Number.NaN, Number.NaN), nulls });
    expect(cast(text, 'INT64')).toMatchObject({ data: BigInt64Array.of(0n, 0n), nulls });
    expect(() => cast({ ...doubles(Number.NaN, 1), nulls: Uint8Array.of(1, 0) }, 'BYTES')).toThrow('takes BYTES');
  });

  test('converts what is exact', () => {
    expect([...cast(doubles(3, -2147483648), 'INT32').data]).toEqual([3, -2147483648]);
    expect([...cast(longs(2n ** 63n - 1n), 'UINT64').data]).toEqual([2n ** 63n - 1n]);
    expect([...cast(doubles(0, 1), 'BOOL').data]).toEqual([0, 1]);
  });

  test.each([
    [2147483648, 'INT32'],
    [1.5, 'INT32'],
    [-1, 'UINT8'],
    [2 ** 63, 'INT64'],
    [Number.NaN, 'INT64'],
    [2, 'BOOL'],
    [1e39, 'FP32'],
    [65520, 'FP16'],
  ])('refuses %d as %s, with its position', (value, datatype) => {
    expect(() => cast(doubles(0, value), datatype)).toThrow(`"x"[0][1] is ${value}, which is not a valid ${datatype}`);
  });

  test('rounds a 64-bit integer once, not through a double', () => {
    const justAboveTie = 2n ** 60n + 2n ** 36n + 1n;
    expect(BigInt(cast(longs(justAboveTie), 'FP32').data[0])).toBe(2n ** 60n + 2n ** 37n);
  });

  test('never turns text into numbers', () => {
    expect(() => cast(strings('1'), 'FP32')).toThrow('"s" is BYTES, but the model takes FP32');
  });
});

describe.each(['FP16', 'BF16'])('%s', (datatype) => {
  const infinity = toHalf(Infinity, datatype);

  test('every finite pattern reads back, and a midpoint goes to the even neighbour', () => {
    const wrong = [];
    for (let bits = 0; bits < infinity; bits++) {
      const value = fromHalf(bits, datatype);
      const middle = (value + fromHalf(bits + 1, datatype)) / 2;
      if (toHalf(value, datatype) !== bits || toHalf(-value, datatype) !== (bits | 0x8000)) wrong.push(bits);
      if (bits + 1 < infinity && toHalf(middle, datatype) !== bits + (bits % 2)) wrong.push(bits);
    }
    expect(wrong).toEqual([]);
  });

  test('keeps NaN', () => {
    expect(fromHalf(toHalf(Number.NaN, datatype), datatype)).toBeNaN();
  });
});

describe('raw tensors', () => {
  test('have the known bytes', () => {
    expect(rawOf(cast(doubles(1.5, -2), 'FP16')).toString('hex')).toBe('003e00c0');
    expect(rawOf(cast(doubles(1.5, -2), 'BF16')).toString('hex')).toBe('c03f00c0');
    expect(rawOf(strings('hi', '')).toString('hex')).toBe('02000000686900000000');
  });

  test('read at any alignment, or are refused with a 400', () => {
    const property = fc.property(
      fc.constantFrom(...DATATYPES),
      fc.uint8Array(),
      fc.nat(7),
      (datatype, bytes, offset) => {
        const raw = Buffer.concat([Buffer.alloc(offset), bytes]).subarray(offset);
        try {
          return rawOf(tensorFromRaw('x', datatype, [-1], raw)).equals(raw);
        } catch (error) {
          return error.status === 400;
        }
      },
    );
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});

describe('a declared shape', () => {
  test.each([
    ['bytes', 8],
    ['UTF-16 units', 5],
    ['code points', 4],
  ])('that counts %s of text is repaired', (_, length) => {
    expect(withShape(strings('é😀', 'ab'), [length]).shape).toEqual([2]);
  });

  test.each([[[3]], [[2, 2]], [[-1, -1]], [[-2]], [[2 ** 40, 2 ** 40]], [[1.5]]])('of %j is refused', (shape) => {
    expect(() => withShape(doubles(1, 2), shape)).toThrow('"x" has shape');
  });

  test('cannot be huge and empty at once', () => {
    expect(() => withShape(doubles(), [2 ** 40, 0])).toThrow('too large');
  });
});
