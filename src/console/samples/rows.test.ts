import { expect, test } from 'vitest';
import { jsonText } from '../../codecs/json/write.js';
import { sampleRow } from './rows.js';

function rowOf(inputs, variant = 0) {
  const row = sampleRow({ inputs, outputs: [] }, variant);
  return row && JSON.parse(jsonText(row));
}

test('the plainest row has small ids, full masks and valid encodings, and leaves out optional inputs', () => {
  const inputs = [
    { name: 'input_ids', datatype: 'INT64', shape: [-1, 2] },
    { name: 'attention_mask', datatype: 'INT64', shape: [-1, 2] },
    { name: 'token_type_ids', datatype: 'INT64', shape: [-1, 2] },
    { name: 'file', datatype: 'BYTES', shape: [-1], contentType: 'base64' },
    { name: 'when', datatype: 'BYTES', shape: [-1], contentType: 'datetime' },
    { name: 'X', datatype: 'FP32', shape: [-1, 2], columns: ['a', 'b'] },
    { name: 'extra', datatype: 'FP32', shape: [-1], optional: true },
  ];
  expect(rowOf(inputs)).toEqual({
    input_ids: [1, 1],
    attention_mask: [1, 1],
    token_type_ids: [0, 0],
    file: btoa('hello'),
    when: '2024-01-01T12:00:00',
    a: 1,
    b: 1,
  });
});

test('variants are repeatable, differ from each other and are in no order', () => {
  const values = () => [1, 2, 3, 4, 5].map((variant) => rowOf([{ name: 'x', shape: [-1] }], variant).x);
  const sorted = values().toSorted((a, b) => a - b);
  expect(values()).toEqual(values());
  expect(new Set(sorted).size).toBe(5);
  expect([sorted, sorted.toReversed()]).not.toContainEqual(values());
});

test.each([[[]], [[{ name: 'x', datatype: 'FP32' }]], [[{ name: 'x', datatype: 'FP32', shape: [-1, 1e5, 1e5] }]]])(
  'there is no row for %j',
  (inputs) => expect(rowOf(inputs)).toBeUndefined(),
);
