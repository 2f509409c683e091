import fc from 'fast-check';
import { expect, test } from 'vitest';
import { captureWriter } from './capture.js';

const few = (...values) => fc.constantFrom(...values);
const tensor = fc
  .record({
    name: few('x', 'é"\n', ''),
    datatype: few('FP32', 'FP64'),
    shape: few([2], [1, 2], [2, 1], [1, 1, 2], [1, 1, 2, 1]),
    mediaType: few(undefined, 'text/plain'),
    parameters: few(undefined, new Map([['a', 'b']]), new Map([['a', 'c']])),
  })
  .map((head) => ({ ...head, data: (head.datatype === 'FP32' ? Float32Array : Float64Array).of(0.5, Number.NaN) }));
const call = fc.record({
  id: few('a', 'b"'),
  time: few(0, 1),
  model: few('m', 'ü'),
  servedBy: few(undefined, 'm', 'n'),
  identity: few(undefined, 'sha256:1'),
  protocol: few('v2', 'mlflow'),
  status: few(200, 400),
  ms: few(0, 0.05, 12.5),
  parameters: few(undefined, new Map([['k', true]])),
  table: few(undefined, 'keyed'),
  named: few(undefined, true, false),
  freeForm: few(undefined, true),
  inputs: fc.array(tensor, { maxLength: 3 }),
  outputs: fc.option(fc.array(tensor, { maxLength: 2 }), { nil: undefined }),
});

test('a line holds its own call and nothing of the one before, whichever one field they differ in', () => {
  const write = captureWriter();
  const plain = (key, value) =>
    value instanceof Map ? Object.fromEntries(value) : key === 'data' ? [0.5, 'NaN'] : value;
  const [first, ...others] = fc.sample(call, { seed: 1, numRuns: 150 });
  let own = first;
  for (const [key, value] of others.flatMap(Object.entries)) {
    own = { ...own, [key]: value };
    const expected = { tensorgateCapture: 1, ...own, time: new Date(own.time) };
    expect(JSON.parse(Buffer.from(write(own)))).toEqual(JSON.parse(JSON.stringify(expected, plain)));
  }
});
