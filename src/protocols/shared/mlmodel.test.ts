import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readMlmodel } from './mlmodel.js';

const withInputs = (inputs) => stringify({ flavors: {}, signature: { inputs: JSON.stringify(inputs), outputs: null } });
const inputOf = (entry) => readMlmodel(withInputs([entry])).inputs[0];

describe.each(['mlflow', 'mlflow1'])('files saved by %s', (generation) => {
  const read = (model) =>
    readMlmodel(
      readFileSync(new URL(`../../../test/fixtures/recorded/mlmodel/${generation}-${model}`, import.meta.url), 'utf8'),
    );

  test('columns make a table', () => {
    const column = (name, datatype) => ({ name, datatype, shape: [-1] });
    expect(read('table')).toMatchObject({
      table: true,
      anyName: false,
      inputs: [column('age', 'INT64'), column('income', 'FP64'), column('city', 'BYTES')],
      outputs: [column('score', 'FP64'), column('city', 'BYTES')],
    });
  });

  test('an unnamed tensor may be sent under any name', () => {
    expect(read('forest')).toMatchObject({
      table: false,
      anyName: true,
      inputs: [{ name: '', datatype: 'FP64', shape: [-1, 4] }],
      outputs: [{ name: '', datatype: 'INT64', shape: [-1] }],
    });
  });

  test('a model without a signature says nothing', () => {
    expect(read('dtypes')).toMatchObject({ inputs: [], outputs: [], table: undefined });
  });
});

test.each([
  ['boolean', 'BOOL', undefined],
  ['integer', 'INT32', undefined],
  ['float', 'FP32', undefined],
  ['binary', 'BYTES', 'base64'],
  ['datetime', 'BYTES', 'datetime'],
])('a %s column is %s', (type, datatype, contentType) => {
  expect(inputOf({ type, name: 'c' })).toEqual({ name: 'c', datatype, contentType, shape: [-1] });
});

test.each(['array', 'object', 'map', 'any', 'constructor'])('a column of type %s holds JSON', (type) => {
  expect(inputOf({ type, name: 'c' })).toEqual({ name: 'c', datatype: 'BYTES', contentType: 'pd_json', shape: [-1] });
});

test.each([
  ['float16', 'FP16'],
  ['uint8', 'UINT8'],
  ['int32', 'INT32'],
  ['bool', 'BOOL'],
  ['str', 'BYTES'],
  ['bytes', 'BYTES'],
  ['object', undefined],
  ['float8', undefined],
  ['datetime64[ns]', undefined],
])('a tensor of %s is %s', (dtype, datatype) => {
  expect(inputOf({ type: 'tensor', 'tensor-spec': { dtype, shape: [-1, 2] } })).toEqual({
    name: '',
    datatype,
    shape: [-1, 2],
  });
});

test.each([{ required: false }, { optional: true }])('a column with %j is optional', (flag) => {
  expect(inputOf({ type: 'long', name: 'c', ...flag }).optional).toBe(true);
});

test("a column numbered by pandas has the number's text for a name", () => {
  expect(inputOf({ type: 'long', name: 0 }).name).toBe('0');
});

test.each([
  ['another YAML file', 'channels: [conda-forge]', /not an MLmodel file/],
  ['an empty file', '', /not an MLmodel file/],
  ['a signature that is not JSON', 'flavors: {}\nsignature: { inputs: "[{" }', /JSON.*signature\.inputs/s],
  ['an entry without a type', withInputs([{ name: 'c' }]), /signature\.inputs\[0\]\.type/],
])('%s is refused with the cause', (_, text, cause) => {
  expect(() => readMlmodel(text)).toThrow(cause);
});
