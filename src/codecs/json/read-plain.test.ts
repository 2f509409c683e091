import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { attempt } from '../../core/errors.js';
import { parseJson } from './read.js';
import { readPlain } from './read-plain.js';
import { inferTensor, readTensor } from './to-tensor.js';

const PADDING = ' '.repeat(1100);

function run(text, width, room = 16) {
  const words = new DataView(new TextEncoder().encode(text + PADDING).buffer);
  const sink = { values: new Float64Array(room), words, count: 0, spelling: 0 };
  const end = readPlain(words, 0, sink, width);
  return [text.slice(0, end), [...sink.values.subarray(0, sink.count)]];
}

const digits = (minLength, maxLength) =>
  fc.string({ unit: fc.constantFrom(...'0001234567899'), minLength, maxLength, size: 'max' });
const decimal = fc
  .tuple(fc.constantFrom('', '-'), fc.oneof(digits(1, 1), digits(1, 9)), digits(0, 26))
  .map(([sign, whole, fraction]) => `${sign}${Number(whole)}${fraction && `.${fraction}`}`);

describe('readPlain', () => {
  it.each([
    ['1, -0,2.5,0.30000000000000004]', 0, '1, -0,2.5,0.30000000000000004', [1, -0, 2.5, 0.1 + 0.2]],
    ['1,2],[3,4], [5, 6]]', 2, '1,2],[3,4], [5, 6]', [1, 2, 3, 4, 5, 6]],
    ['1,2],[3],[4,5]', 2, '1,2]', [1, 2]],
    ['1,2],[3,4,5]', 2, '1,2]', [1, 2]],
    ['1,2],[3,4e0]', 2, '1,2]', [1, 2]],
    ['1,2],3,4]', 2, '1,2]', [1, 2]],
  ])('reads what it can of %s at width %i', (text, width, read, values) => {
    expect(run(text, width)).toEqual([read, values]);
  });

  it.each(['01', '1.', '.5', '-', '- 1', '1e3', '1.5E3', '1.2.3', '12345678', 'NaN', '', `0.${'1'.repeat(24)}`])(
    'stops before %j',
    (token) => {
      expect(run(`7,${token},8]`, 0)).toEqual(['7', [7]]);
    },
  );

  it('stops when the sink is full', () => {
    expect(run('1,2],[3,4]', 2, 3)).toEqual(['1,2]', [1, 2]]);
  });

  it('rounds as Number does, even next to a tie', () => {
    const nearTie = fc
      .tuple(fc.bigInt(2n ** 52n, 2n ** 53n - 1n), fc.bigInt(31n, 63n), fc.integer({ min: 17, max: 23 }), fc.nat(1))
      .map(([bits, shift, places, step]) => {
        const scaled = (((2n * bits + 1n) * 10n ** BigInt(places)) >> shift) + BigInt(step);
        const text = String(scaled).padStart(places + 1, '0');
        return `${text.slice(0, -places)}.${text.slice(-places)}`;
      });
    const tokens = fc.sample(fc.oneof(decimal, nearTie), { seed: 11, numRuns: 10_000, unbiased: true });
    const read = tokens.map((token) => [token, run(`${token}]`, 0)[1][0]]).filter(([, value]) => value !== undefined);
    expect(read.length).toBeGreaterThan(tokens.length / 2);
    expect(read.filter(([token, value]) => !Object.is(value, Number(token)))).toEqual([]);
  });
});

describe('a text long enough for the fast lane', () => {
  function outcome(text) {
    try {
      const json = parseJson(Buffer.from(text));
      const { datatype, shape, data } = inferTensor('x', json);
      return [datatype, shape, data, ...['FP32', 'INT32'].map((type) => attempt(() => readTensor('x', json, type)))];
    } catch (error) {
      return error.message;
    }
  }

  it('gives the tensors and errors that it gives when short', () => {
    const token = fc.oneof(decimal, fc.nat(255).map(String), fc.constantFrom('3.0', '3.00000000000000000001'));
    const rows = fc
      .integer({ min: 1, max: 3 })
      .chain((width) => fc.array(fc.array(token, { minLength: width, maxLength: width }), { maxLength: 6 }));
    const edit = fc.constantFrom('', '', '', ...'[],-.e0 \n', '],[', 'NaN');
    const property = fc.property(
      rows,
      fc.constantFrom(',', ', '),
      fc.nat(),
      fc.nat(1),
      edit,
      (lists, comma, at, cut, add) => {
        const whole = `[${lists.map((list) => `[${list.join(comma)}]`).join(comma)}]`;
        const edited = [...whole].toSpliced(at % whole.length, cut, add).join('');
        for (const text of [whole, edited]) {
          const short = outcome(text);
          // Padding moves the end of the text, and so changes that one message.
          if (String(short).endsWith('ends there')) expect(outcome(text + PADDING)).toMatch(/^invalid JSON/);
          else expect(outcome(text + PADDING)).toEqual(short);
        }
      },
    );
    fc.assert(property, { seed: 12, numRuns: 1000 });
  });

  it.each([
    ['1e999', 'BYTES'],
    ['9007199254740993', 'BYTES'],
    ['9007199254740992', 'FP64'],
    ['NaN', 'FP64'],
  ])('notices %s among plain numbers', (token, datatype) => {
    const plain = '0.5,'.repeat(400);
    expect(outcome(`[${plain}${token},${plain}1]`)[0]).toBe(datatype);
  });

  it('reads up to its last byte', () => {
    const lists = Array.from({ length: 300 }, (_, index) => [index / 7, -index - 0.5, index]);
    const { shape, data } = readTensor('x', parseJson(Buffer.from(JSON.stringify(lists))), 'FP64');
    expect([shape, [...data]]).toEqual([[300, 3], lists.flat()]);
  });
});
