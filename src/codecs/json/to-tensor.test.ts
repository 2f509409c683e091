import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { limitMeter } from '../../../test/support/meter.js';
import { allocate } from '../../core/datatype.js';
import { fromHalf } from '../../core/half.js';
import { BINARY, JSON_ROWS } from '../../core/tensor.js';
import { nested } from './from-tensor.js';
import { parseJson } from './read.js';
import { decodeBase64, inferTensor, jsonRows, parseRows, pivotRecords, readTensor, storeToken } from './to-tensor.js';
import { jsonText } from './write.js';

const parse = (text) => parseJson(Buffer.from(text));
const read = (text, datatype) => readTensor('x', parse(text), datatype);
const infer = (text) => inferTensor('x', parse(text));
const show = (tensor) => `${tensor.datatype} ${jsonText(nested(tensor, { bytes: 'b64' }))}`;

describe('readTensor', () => {
  it.each([
    ['INT64', '[9007199254740993,-9223372036854775808]', '[9007199254740993,-9223372036854775808]'],
    ['UINT64', '[18446744073709551615,1.8446744073709551615e19]', '[18446744073709551615,18446744073709551615]'],
    ['INT32', '[3.0,1e3,-0.0,1200e-2,0e999]', '[3,1000,0,12,0]'],
    ['UINT8', '[[true,false],[255,null]]', '[[1,0],[255,null]]'],
    ['BOOL', '[true,0,1]', '[true,false,true]'],
    ['FP32', '[NaN,-Infinity,1e-60,-0,3.4028235e38]', '[NaN,-Infinity,0.0,-0.0,3.4028235e+38]'],
    ['FP64', '7', '7.0'],
    ['FP16', '[[],[]]', '[[],[]]'],
    ['BYTES', '["é\\ud83d\\ude00",null]', '["é😀",null]'],
  ])('reads %s %s', (datatype, text, written) => {
    expect(show(read(text, datatype))).toBe(`${datatype} ${written}`);
  });

  it.each([
    ['INT32', '2147483648'],
    ['INT32', '1.5'],
    ['INT32', '3.0000000000000000001'],
    ['INT32', '1e-999'],
    ['INT32', 'NaN'],
    ['INT64', '9223372036854775808'],
    ['INT64', '1e300'],
    ['UINT64', '-1'],
    ['BOOL', '2'],
    ['FP16', '65520'],
    ['FP32', '1e39'],
    ['FP64', '-1e999'],
    ['FP32', '"1"'],
  ])('refuses %s %s with its position', (datatype, token) => {
    const message = `"x"[1][0] is ${token}, which is not a valid ${datatype}`;
    expect(() => read(`[[0, 1], [ ${token} ,1]]`, datatype)).toThrow(message);
    expect(() => read(`[[0,1],[${token},null]]`, datatype)).toThrow(message);
  });

  it.each([
    ['[[1,2],[3]]', '"x"[1] is a list of 1, but "x"[0] is a list of 2'],
    ['[1,[2]]', '"x"[1] is a list of 1, but "x"[0] is a single value'],
    ['[[[1]],[2]]', '"x"[1][0] is a single value, but "x"[0][0] is a list of 1'],
    ['[[1],[[2]]]', '"x"[1][0] is a list of 1, but "x"[0][0] is a single value'],
    [`${'['.repeat(33)}1${']'.repeat(33)}`, 'has 33 dimensions'],
  ])('refuses the shape of %s', (text, message) => {
    expect(() => read(text, 'FP32')).toThrow(message);
  });

  it('reads long lists of 64-bit integers, with and without one that a double cannot hold', () => {
    const values = fc.sample(fc.bigInt(-(10n ** 14n), 10n ** 14n), { seed: 10, numRuns: 500 });
    for (const list of [values, [...values, 2n ** 63n - 1n]])
      expect([...read(`[${list}]`, 'INT64').data]).toEqual(list);
  });

  it('stores FP16 as bit patterns', () => {
    expect(Buffer.from(read('[1.5,-2]', 'FP16').data.buffer).toString('hex')).toBe('003e00c0');
  });

  it('marks nulls', () => {
    expect(read('[1,null]', 'FP32')).toMatchObject({ data: Float32Array.of(1, NaN), nulls: Uint8Array.of(0, 1) });
  });

  it('reads bytes', () => {
    expect(read('["a",{"b64":"AP8"}]', 'BYTES')).toMatchObject({
      data: [Buffer.from('a'), Buffer.of(0, 255)],
      mediaType: BINARY,
    });
    expect(() => read('["a",1]', 'BYTES')).toThrow('"x"[1] is 1, which is not a valid BYTES');
    expect(() => read('[[1,2]]', 'BYTES')).toThrow('"x"[0][0] is 1');
    expect(() => read('["\\ud800"]', 'BYTES')).toThrow('"x"[0] has half of a surrogate pair');
    expect(() => read('[{"b64":"*"}]', 'BYTES')).toThrow('"x"[0] is not valid base64');
    limitMeter(100 * 2 ** 20);
    expect(() => readTensor('x', new Array(2_000_001).fill(''), 'BYTES')).toThrow('server.maxMemory');
  });
});

describe.each([
  ['FP32', 0x7f800000, (bits) => new Float32Array(Uint32Array.of(bits).buffer)[0], 2 ** 128],
  ['FP16', 0x7c00, (bits) => fromHalf(bits, 'FP16'), 2 ** 16],
  ['BF16', 0x7f80, (bits) => fromHalf(bits, 'BF16'), 2 ** 128],
])('rounding to %s', (datatype, infinity, decode, pastGreatest) => {
  /** A pattern's value in units of 1e-200, exactly. */
  const exact = (bits) => BigInt((bits === infinity ? pastGreatest : decode(bits)) * 2 ** 200) * 5n ** 200n;

  it('takes the nearer neighbour however close the decimal is to a tie, and the even one at a tie', () => {
    const patterns = fc.oneof(fc.nat(infinity - 1), fc.constantFrom(0, 1, infinity - 1));
    const property = fc.property(
      patterns,
      fc.bigInt(-9n, 9n),
      fc.integer({ min: 12, max: 40 }),
      (below, step, place) => {
        const tie = (exact(below) + exact(below + 1)) / 2n;
        const token = `${tie + (step / 3n) * 10n ** BigInt(String(tie).length - place)}e-200`;
        const expected = below + (step / 3n === 0n ? below % 2 : Number(step > 0n));
        for (const text of [`[0,${token}]`, `[null,${token}]`]) {
          if (expected === infinity) expect(() => read(text, datatype)).toThrow('within the range');
          else expect(read(text, datatype).data[1]).toBe(datatype === 'FP32' ? decode(expected) : expected);
        }
      },
    );
    fc.assert(property, { seed: 5, numRuns: 1500 });
  });
});

describe('storeToken', () => {
  it('does not round twice', () => {
    const data = allocate('FP32', 3);
    for (const [index, text] of ['16777217', '16777217.0000000001', '7.038531e-26'].entries()) {
      storeToken(data, index, 'FP32', text);
    }
    expect([data[0], data[1], new Uint32Array(data.buffer)[2]]).toEqual([16777216, 16777218, 0x15ae43fd]);
  });

  it('takes decimals and nothing else', () => {
    const fits = (text) => storeToken(allocate('FP64', 1), 0, 'FP64', text);
    expect(['+1', '.5', '5.', '007', '-1E+2', 'NaN'].filter((text) => !fits(text))).toEqual([]);
    expect(['', ' ', ' 1', '0x10', '.', '-', '1e', 'e1', '1,5', 'nope'].filter(fits)).toEqual([]);
  });
});

describe('inferTensor', () => {
  it.each([
    ['[1,9007199254740993]', 'INT64 [1,9007199254740993]'],
    ['[1,18446744073709551615]', 'UINT64 [1,18446744073709551615]'],
    ['[[1,2],[3.0,4]]', 'FP64 [[1.0,2.0],[3.0,4.0]]'],
    ['[0.5,9007199254740992,NaN]', 'FP64 [0.5,9007199254740992.0,NaN]'],
    ['[1,null]', 'INT64 [1,null]'],
    ['[null]', 'FP64 [null]'],
    ['[]', 'FP64 []'],
    ['true', 'BOOL true'],
    ['["a",null]', 'BYTES ["a",null]'],
    ['[{"b64":"YQ=="}]', 'BYTES [{"b64":"YQ=="}]'],
  ])('guesses %s', (text, expected) => {
    expect(show(infer(text))).toBe(expected);
    expect(infer(text).mediaType).not.toBe(JSON_ROWS);
  });

  it.each([
    '[[1],[2,3]]',
    '[1,"a"]',
    '[1,true]',
    '["a",{"b64":"YQ=="}]',
    '[{"b":1.0,"2":3}]',
    '{"a":1}',
    '[0.5,9007199254740993]',
    '[0.5,9007199254740993,null]',
    '[-1,18446744073709551615]',
    '[1e999]',
    '["\\ud800"]',
    '[{"b64":"*"}]',
    `${'['.repeat(40)}1${']'.repeat(40)}`,
  ])('keeps %s as JSON rows', (text) => {
    expect(infer(text).mediaType).toBe(JSON_ROWS);
    expect(jsonText(parseRows(infer(text)))).toBe(text);
  });

  it('reads a declared datatype from the spelling, not from the guess', () => {
    expect(infer('[16777217.0000000001]').untyped.as('FP32', 'y')).toMatchObject({
      name: 'y',
      data: Float32Array.of(16777218),
    });
    expect(() => infer('[3.0000000000000000001]').untyped.as('INT32', 'y')).toThrow('"y"[0]');
    expect(infer('[1]').untyped.as('INT64', 'y').untyped).toBeUndefined();
  });

  it.each([
    ['[ [1, 2.5] ,\n[9007199254740993, 4] ]', ['INT64 [1,9007199254740993]', 'FP64 [2.5,4.0]']],
    ['[[[1],[2.0]],[[3],[4]]]', ['INT64 [[1],[3]]', 'FP64 [[2.0],[4.0]]']],
    ['[[1,"a"],[2,null]]', ['INT64 [1,2]', 'BYTES ["a",null]']],
    ['[[1,2],[3]]', undefined],
    ['[1,2]', undefined],
    ['[]', undefined],
  ])('pivots %j', (text, expected) => {
    expect(infer(text).untyped.columns()?.map(show)).toEqual(expected);
  });
});

describe('JSON rows', () => {
  it('cuts a packed list into rows and packs them again', () => {
    const rows = jsonRows('x', parse('[ [1.0,2] , [3,4e0] ]'));
    expect(rows.data.map(String)).toEqual(['[1.0,2]', '[3,4e0]']);
    expect(parseRows(rows).shape).toEqual([2, 2]);
    expect(jsonRows('x', parse('[1, -2.0 ]')).data.map(String)).toEqual(['1', '-2.0']);
  });
});

describe('pivotRecords', () => {
  const pivot = (text, options) =>
    pivotRecords(parse(text), options)?.map((tensor) => `${tensor.name} ${show(tensor)}`);

  it("follows the first row's key order", () => {
    const columns = pivot('[{"b":1,"10":2,"2":3},{"2":3,"b":1,"10":2}]');
    expect(columns).toEqual(['b INT64 [1,1]', '10 INT64 [2,2]', '2 INT64 [3,3]']);
  });

  it.each(['[]', '[{"a":1},2]', '[{"a":1},{"b":1}]', '[{"a":1},{}]', '[{"b64":"YQ=="}]'])('declines %s', (text) => {
    expect(pivot(text)).toBeUndefined();
  });

  it('fills sparse rows with nulls, within a limit', () => {
    expect(pivot('[{"a":1},{"b":"x"}]', { sparse: true })).toEqual(['a INT64 [1,null]', 'b BYTES [null,"x"]']);
    const rows = Array.from({ length: 3000 }, (_, index) => new Map([[`k${index}`, true]]));
    expect(() => pivotRecords(rows, { sparse: true })).toThrow(expect.objectContaining({ status: 413 }));
  });
});

describe('decodeBase64', () => {
  it.each(['YWJjZA==', 'YWJjZA', 'YWJj\nZA==\n', 'YWJj\r\nZA'])('reads %j', (text) => {
    expect(decodeBase64(text, 'here').toString()).toBe('abcd');
  });

  it.each(['Y', 'YQ=', 'YQ===', '====', 'YQ==YQ==', 'Y Q', '-_-_', 'é'])('refuses %j', (text) => {
    expect(() => decodeBase64(text, 'here')).toThrow('here is not valid base64');
  });
});
