import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cast } from '../../core/cast.js';
import { readPlainCsv } from './plain.js';
import { readCsv } from './read.js';

const numbers = fc.oneof(
  fc.integer().map(String),
  fc.double({ noNaN: true, min: -1e6, max: 1e6 }).map(String),
  fc.constantFrom('0', '-0', '-0.0', '1e3', '2.50', '16777217', '16777217.0000000001', '1E-320', '3.0'),
);
const others = fc.constantFrom(
  '',
  ' ',
  '007',
  'a b',
  'é',
  'NaN',
  'true',
  '9007199254740993',
  '1e999',
  '+1',
  '.5',
  '1.',
  ' 2',
  '1.234.567',
  '-',
);
const column = (rows) =>
  fc.oneof(...[numbers, fc.oneof(numbers, others)].map((cell) => fc.array(cell, { minLength: rows, maxLength: rows })));
const tables = fc.integer({ min: 1, max: 4 }).chain((rows) => fc.array(column(rows), { minLength: 2, maxLength: 4 }));

function readings(columns) {
  return columns.flatMap((tensor) =>
    [tensor.datatype, 'FP32', 'FP64', 'INT64', 'UINT8', 'BYTES'].map((datatype) => {
      try {
        const { name, data, nulls } = cast(tensor, datatype);
        return { name, datatype, data: [...data], nulls };
      } catch (error) {
        return error.message;
      }
    }),
  );
}

test('the quick reader gives what the general one does, in any type', () => {
  let taken = 0;
  const property = fc.property(tables, fc.constantFrom('\n', '\r\n'), (columns, newline) => {
    const names = columns.map((_, at) => `c${at}`);
    const body = columns[0].map((_, row) => columns.map((cells) => cells[row]).join() + newline).join('');
    const part = { delimiter: ',', witnesses: [], rowsBefore: 5, linesBefore: 5 };
    const quick = readPlainCsv(names, Buffer.from(body), columns[0].length, part);
    if (!quick) return;
    taken++;
    expect(readings(quick)).toEqual(readings(readCsv(Buffer.from(`${names}\n${body}`), { header: true, part })));
  });
  fc.assert(property, { seed: 18, numRuns: 600 });
  expect(taken).toBeGreaterThan(300);
});
