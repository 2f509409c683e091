import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { allocate, bytesPerElement, DATATYPES } from '../../core/datatype.js';
import { numericFromBytes } from '../../core/raw.js';
import { BINARY, elementCount, JSON_ROWS, numberAt } from '../../core/tensor.js';
import { flat, formatElement, nested, records, rowLists, rowOf, toJsonRows } from './from-tensor.js';
import { parseJson } from './read.js';
import { jsonRows, readTensor, storeToken } from './to-tensor.js';
import { jsonText, writeJson } from './write.js';

const parse = (text) => parseJson(Buffer.from(text));
const tensorOf = (text, datatype, name = 'x') => readTensor(name, parse(text), datatype);
const valuesOf = (tensor) => Array.from(tensor.data, (_, index) => numberAt(tensor, index));
const bytesTensor = (element, mediaType) => ({
  name: 'x',
  datatype: 'BYTES',
  shape: [1],
  data: [Buffer.from(element)],
  mediaType,
});

describe('writeJson', () => {
  it('writes what JSON.stringify writes', () => {
    const property = fc.property(fc.oneof(fc.json({ stringUnit: 'binary' }), fc.json()), (text) => {
      expect(writeJson(JSON.parse(text)).toString()).toBe(JSON.stringify(JSON.parse(text)));
    });
    fc.assert(property, { seed: 6, numRuns: 1000 });
  });

  it.each([1, 24, 25, 48, 49])('escapes any one letter in a string of %d', (length) => {
    const letters = [...Array(0x101).keys(), 0x2028, 0xd800].map((code) => String.fromCharCode(code));
    const texts = letters.flatMap((letter) => [letter.padStart(length, 'a'), letter.padEnd(length, 'a')]);
    expect(writeJson(texts)).toEqual(Buffer.from(JSON.stringify(texts)));
  });

  it('mixes objects, maps, big integers and views', () => {
    const value = { gone: undefined, a: new Map([['2', 2n ** 64n]]), b: [flat(tensorOf('[[1],[2]]', 'INT8'))] };
    expect(jsonText(value)).toBe('{"a":{"2":18446744073709551616},"b":[[1,2]]}');
  });

  it('leaves earlier results alone, short or long', () => {
    const values = [10, 1000, 16_380, 100_000, 10].map((length, index) => [String(index).repeat(length), 'é\n']);
    const written = values.map((value) => writeJson(value));
    expect(written.map(String)).toEqual(values.map((value) => JSON.stringify(value)));
  });

  const text = '[[1.5,NaN],[-Infinity,Infinity]]';
  it.each([
    ['a tensor', nested(tensorOf(text, 'FP32')), '"x"[0][1] is NaN'],
    ['a packed list', parse(text), '"y"[0][1] is NaN'],
    [
      'unpacked numbers',
      parse(text)
        .items()
        .map((row) => row.items()),
      '"y"[0][1] is NaN',
    ],
    [
      'plain numbers',
      [
        [1.5, NaN],
        [-Infinity, Infinity],
      ],
      '"y"[0][1] is NaN',
    ],
    ['JSON rows', nested(jsonRows('x', parse(text))), 'in "x"[0]: "y"[1] is NaN'],
  ])('applies nonFinite to %s', (_, value, refusal) => {
    const write = (nonFinite) => writeJson(value, { nonFinite }).toString();
    expect(write(undefined)).toBe(text);
    expect(write('null')).toBe('[[1.5,null],[null,null]]');
    expect(write('quoted')).toBe('[[1.5,"NaN"],["-Infinity","Infinity"]]');
    expect(() => writeJson({ y: value }, { nonFinite: 'refuse' })).toThrow(refusal);
  });
});

describe('views', () => {
  it.each(DATATYPES)('round-trips %s', (datatype) => {
    const tensors = fc.array(fc.integer({ min: 1, max: 4 }), { maxLength: 3 }).chain((shape) => {
      const exactly = (length) => ({ minLength: length, maxLength: length });
      const count = elementCount(shape);
      const data =
        datatype === 'BYTES'
          ? fc.array(fc.oneof(fc.uint8Array(), fc.string({ unit: 'binary' })).map(Buffer.from), exactly(count))
          : fc
              .uint8Array({ ...exactly(count * bytesPerElement(datatype)), max: datatype === 'BOOL' ? 1 : 255 })
              .map((bytes) => numericFromBytes(datatype, bytes));
      return data.map((values) => ({ name: 'x', datatype, shape, data: values }));
    });
    const property = fc.property(tensors, (tensor) => {
      const back = readTensor('x', parseJson(writeJson(nested(tensor, { bytes: 'b64' }))), datatype);
      expect(back.shape).toEqual(tensor.shape);
      expect(valuesOf(back)).toEqual(valuesOf(tensor));
    });
    fc.assert(property, { seed: 7, numRuns: 200 });
  });

  it('writes rows and tables', () => {
    const columns = [tensorOf('[[1,2],[3,4]]', 'INT64', 'a'), tensorOf('["p",null]', 'BYTES', 'b"')];
    expect(jsonText(rowOf(columns[0], 1))).toBe('[3,4]');
    expect(jsonText(records(columns))).toBe('[{"a":[1,2],"b\\"":"p"},{"a":[3,4],"b\\"":null}]');
    expect(jsonText(rowLists(columns, () => ({ bytes: 'always-base64' })))).toBe('[[[1,2],"cA=="],[[3,4],null]]');
    expect(toJsonRows(columns[0])).toMatchObject({ shape: [2], mediaType: JSON_ROWS });
    expect(toJsonRows(columns[0]).data.map(String)).toEqual(['[1,2]', '[3,4]']);
  });

  it.each([
    ['text', 'a', BINARY, '"a"'],
    ['b64', 'é', 'text/csv', '"é"'],
    ['b64', 'a', BINARY, '{"b64":"YQ=="}'],
    ['b64', [255], undefined, '{"b64":"/w=="}'],
    ['always-b64', 'a', undefined, '{"b64":"YQ=="}'],
    ['base64', 'a', undefined, '"a"'],
    ['base64', 'a', 'image/png', '"YQ=="'],
    ['always-base64', '{ "a": 1.0 }', JSON_ROWS, '{"a":1.0}'],
  ])('writes bytes as %s: %j of type %s', (bytes, element, mediaType, expected) => {
    expect(jsonText(rowOf(bytesTensor(element, mediaType), 0, { bytes }))).toBe(expected);
  });

  it('refuses bytes that are not text, and a row that is not one JSON value', () => {
    expect(() => jsonText(flat(bytesTensor([255])))).toThrow('"x"[0] is not UTF-8');
    expect(() => jsonText(flat(bytesTensor('1,2', JSON_ROWS)))).toThrow('in "x"[0]: invalid JSON at byte 1');
    expect(jsonText(flat(bytesTensor('[1]', JSON_ROWS), { rowsAsText: true }))).toBe('["[1]"]');
  });
});

describe('float spelling', () => {
  it.each(['FP32', 'FP64'])('lays out %s so that it reads as a float', (datatype) => {
    const text = '[3.0,0.1,-0.0,1e+21,100000000000000000000.0,0.000001,1e-7,-1.5e-10,123.456,1e-45]';
    expect(jsonText(flat(tensorOf(text, datatype)))).toBe(text);
  });

  it('writes doubles with the digits that JavaScript gives them', () => {
    const typed = fc.tuple(fc.integer(), fc.integer({ min: -14, max: 2 })).map((parts) => Number(parts.join('e')));
    const short = fc.tuple(fc.nat(9999), fc.integer({ min: -8, max: 5 })).map((parts) => Number(parts.join('e')));
    const any = fc.oneof(fc.double({ min: -1e25, max: 1e25, noNaN: true }), typed, short);
    const edges = [1e-6, 1e-7, 1999.999999, 2000, 2000.001, 21474836.47, 21474836.48, 0.1 + 0.2];
    const data = Float64Array.from([...fc.sample(any, { seed: 8, numRuns: 15_000 }), ...edges]);
    const tensor = { name: '', datatype: 'FP64', shape: [data.length], data };
    const differs = (value, index) => formatElement(tensor, index).replace(/\.0$/, '') !== String(value);
    expect([...data].filter((value, index) => value !== 0 && differs(value, index))).toEqual([]);
  });

  const powersOfTwo = Array.from({ length: 254 }, (_, index) => (index + 1) << 23);
  const singles = Uint32Array.from([
    ...fc.sample(fc.integer({ min: 1, max: 0x7f7fffff }), { seed: 9, numRuns: 30_000 }),
    ...powersOfTwo.flatMap((bits) => [bits - 1, bits, bits + 1]),
    // Its shortest decimal, 7.038531e-26, reads as another float by way of a double.
    0x15ae43fd,
  ]);
  const positive = (infinity) => Uint16Array.from({ length: infinity - 1 }, (_, index) => index + 1);

  it.each([
    ['FP16', positive(0x7c00)],
    ['BF16', positive(0x7f80)],
    ['FP32', new Float32Array(singles.buffer)],
  ])('writes %s with the fewest digits that read back', (datatype, data) => {
    const tensor = { name: '', datatype, shape: [data.length], data };
    const slot = allocate(datatype, 1);
    const faults = Array.from(data, (_, index) => formatElement(tensor, index)).filter((text, index) => {
      const readsBack = (token) =>
        storeToken(slot, 0, datatype, token) &&
        slot[0] === data[index] &&
        (datatype !== 'FP32' || Math.fround(Number(token)) === data[index]);
      const [mantissa, exponent] = Number(text).toExponential().split('e');
      const digits = mantissa.replace('.', '');
      const shorter = [0, 1].map((up) => `${Number(digits.slice(0, -1)) + up}e${exponent - digits.length + 2}`);
      return !readsBack(text) || (digits.length > 1 && shorter.some(readsBack));
    });
    expect(faults).toEqual([]);
  });
});
