import { isUtf8 } from 'node:buffer';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { limitMeter } from '../../../test/support/meter.js';
import { GatewayError } from '../../core/errors.js';
import { isObject, itemsOf, JsonNumber, PackedList } from '../../core/json.js';
import { parseJson } from './read.js';
import { readTensor } from './to-tensor.js';
import { jsonText } from './write.js';

const parse = (text) => parseJson(Buffer.from(text));

function plain(json) {
  if (json instanceof JsonNumber) return json.value;
  if (isObject(json)) return Object.fromEntries([...json].map(([key, value]) => [key, plain(value)]));
  if (json instanceof PackedList) {
    const unpacked = json.items().map(plain);
    if (unpacked.flat(64).every(Number.isFinite)) {
      expect([...readTensor('', json, 'FP64').data]).toEqual(unpacked.flat(64));
    }
    return unpacked;
  }
  return itemsOf(json)?.map(plain) ?? json;
}

const { nest } = fc.letrec((tie) => ({
  nest: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(fc.integer(), fc.double({ noNaN: true, noDefaultInfinity: true })),
    fc.array(tie('nest'), { minLength: 2, maxLength: 2 }),
    fc.array(tie('nest'), { maxLength: 3 }),
  ),
}));
const documents = fc
  .tuple(fc.oneof(fc.jsonValue({ stringUnit: 'binary' }), fc.jsonValue(), nest), fc.constantFrom('', ' ', '\t\r\n'))
  .map(([value, indent]) => Buffer.from(JSON.stringify(value, null, indent)));

function agreesWithJsonParse(bytes) {
  let expected: unknown;
  try {
    expected = isUtf8(bytes) ? JSON.parse(bytes.toString()) : undefined;
  } catch {}
  let json: unknown;
  try {
    json = parseJson(bytes);
  } catch (error) {
    expect(error).toBeInstanceOf(GatewayError);
    expect(error.message).toMatch(/^invalid JSON at byte \d+: expected/);
    if (!error.message.endsWith('is repeated')) expect(expected).toBeUndefined();
    return;
  }
  expect(plain(json)).toEqual(expected);
  expect(JSON.parse(jsonText(json))).toEqual(expected);
}

describe('against JSON.parse', () => {
  it('reads valid documents', () => {
    fc.assert(fc.property(documents, agreesWithJsonParse), { seed: 1, numRuns: 1500 });
  });

  it('agrees on truncated documents', () => {
    const cut = fc.tuple(documents, fc.nat()).map(([bytes, at]) => bytes.subarray(0, at % bytes.length));
    fc.assert(fc.property(cut, agreesWithJsonParse), { seed: 2, numRuns: 1500 });
  });

  it('agrees on mutated documents', () => {
    const byte = fc.oneof(fc.constantFrom(...Buffer.from('[]{},:"\\-+.eE019u \n')), fc.nat(255));
    const mutated = fc
      .tuple(documents, fc.nat(), fc.nat(1), fc.array(byte, { maxLength: 2 }))
      .map(([bytes, at, removed, added]) => Buffer.from([...bytes].toSpliced(at % bytes.length, removed, ...added)));
    fc.assert(fc.property(mutated, agreesWithJsonParse), { seed: 3, numRuns: 4000 });
  });

  it('rounds every decimal to the same double', () => {
    const digits = (maxLength) => fc.string({ unit: fc.constantFrom(...'00123456789'), maxLength, size: 'max' });
    const token = fc.oneof(
      fc
        .tuple(digits(20), digits(30), fc.oneof(fc.integer({ min: -30, max: 30 }), fc.integer({ min: -350, max: 280 })))
        .map(([whole, fraction, power]) => `${BigInt(whole)}${fraction && `.${fraction}`}e${power}`),
      fc.float({ noNaN: true, noDefaultInfinity: true }).map(String),
      // Integers exactly halfway between two doubles, and their neighbours.
      fc
        .tuple(fc.bigInt(2n ** 52n, 2n ** 53n - 1n), fc.bigInt(0n, 12n), fc.bigInt(-1n, 1n))
        .map(([bits, shift, step]) => String(((2n * bits + 1n) << shift) + step)),
      fc.bigInt(2n ** 52n, 2n ** 53n - 1n).map((bits) => `-${bits}.5`),
    );
    const tokens = fc.sample(token, { seed: 4, numRuns: 30_000, unbiased: true });
    const { data } = readTensor('', parse(`[${tokens}]`), 'FP64');
    expect(tokens.filter((text, index) => !Object.is(data[index], Number(text)))).toEqual([]);
  });
});

describe('parseJson', () => {
  it('keeps key order and spelling', () => {
    const text = '{"b":1.0,"10":[1E3,-0,18446744073709551615],"2":[NaN,Infinity,-Infinity],"__proto__":NaN}';
    expect(jsonText(parse(`\ufeff ${text}`))).toBe(text);
    const items = parse(text).get('10').items();
    expect(items.map((item) => item.text)).toEqual(['1E3', '-0', '18446744073709551615']);
  });

  it('packs the largest rectangular nests', () => {
    expect(parse('[[[1,2]] , [ [3,4] ]]').shape).toEqual([2, 1, 2]);
    const ragged = parse('[[[1],[2]],[3,4],["a"],[5]]');
    expect(ragged.map((item) => item.shape)).toEqual([[2, 1], [2], undefined, [1]]);
  });

  it('keeps the numbers of earlier documents', () => {
    const lists = Array.from({ length: 3000 }, (_, index) => parse(`[[${index},1],[2]]`));
    expect(lists.every((list, index) => readTensor('', list[0], 'INT32').data[0] === index)).toBe(true);
  });

  it.each([
    ['', 'byte 0: expected a value, but the body is empty'],
    ['[1,]', 'byte 3: expected a value, but found "]"'],
    ['[1 2]', 'byte 3: expected "," or "]"'],
    ['[01]', 'byte 2: expected "," or "]"'],
    ['[1.]', 'byte 3: expected a digit'],
    ['[-NaN]', 'byte 2: expected a digit'],
    ['[Inf]', 'byte 1: expected a value'],
    ["{'a':1}", 'byte 1: expected a key in double quotes'],
    ['{"a":1,"\\u0061":2}', 'byte 7: expected each key once, but "a" is repeated'],
    ['"a', 'byte 2: expected a closing quote, but the text ends there'],
    ['"\\u12g4"', 'byte 5: expected four hex digits'],
    ['{} x', 'byte 3: expected the end of the text'],
    [[0x22, 0xc3, 0xa9, 0xef, 0xbf, 0x22], 'byte 3: expected valid UTF-8'],
  ])('names the fault in %j', (text, message) => {
    expect(() => parse(text)).toThrow(message);
  });

  it('nests 64 deep and no deeper', () => {
    expect(parse(`${'['.repeat(64)}1${']'.repeat(64)}`).shape).toHaveLength(64);
    expect(() => parse('['.repeat(100_000))).toThrow('byte 64: expected at most 64 levels');
    expect(() => parse('{"a":'.repeat(65))).toThrow('at most 64 levels');
  });

  it('reads no number more than twice, however late a nest turns ragged', () => {
    const bytes = Buffer.from(`${'['.repeat(60)}[${'1,'.repeat(5000)}1]${',[2]]'.repeat(60)}`);
    let reads = 0;
    const counted = new Proxy(bytes, {
      get(target, key) {
        if (key === '1000') reads++;
        return typeof target[key] === 'function' ? target[key].bind(target) : target[key];
      },
    });
    expect(parseJson(counted)).toHaveLength(2);
    expect(reads).toBeGreaterThan(0);
    expect(reads).toBeLessThanOrEqual(4);
  });

  it('reports what unpacked values cost as it goes, and far less for packed ones', () => {
    limitMeter(100 * 2 ** 20);
    expect(() => parse(`[${'{},'.repeat(1_000_000)}{}]`)).toThrow(expect.objectContaining({ status: 413 }));
    limitMeter(100 * 2 ** 20);
    expect(parse(`[${'1,'.repeat(4_000_000)}1]`).shape).toEqual([4_000_001]);
  });
});
