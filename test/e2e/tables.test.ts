import { describe, expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { startV2, tensor } from '../support/v2.js';

const MLFLOW = '/mlflow/m/invocations';
const CSV = { 'content-type': 'text/csv' };
const JSON_TYPE = { 'content-type': 'application/json' };

const matrix = (columns, rest = {}) => [{ name: 'x', datatype: 'FP64', shape: [-1, 3], columns, ...rest }];
const column = (name, datatype) => ({ name, datatype, shape: [-1] });
const refusal = (pattern) => ({ status: 400, text: expect.stringMatching(pattern) });

/** A V2 backend that answers with the first value of each row of its first input. */
async function modelTaking(inputs) {
  const firsts = ({ inputs: [{ datatype, shape, data }] }) => {
    const values = data.filter((_, at) => at % (shape[1] ?? 1) === 0);
    return { outputs: [tensor('y', datatype, [shape[0], 1], values)] };
  };
  const backend = await startV2(firsts, { server: { name: 'mlserver' } });
  return {
    ...(await startModel(backend.backend, { inputs, outputs: [{ name: 'y', rowAxis: 0 }] })),
    sent: () => backend.posts().at(-1).json.inputs,
  };
}

describe('one table for a model that takes one matrix', () => {
  const split = '{"columns":["c","a","b"],"index":[0,1],"data":[[3,1.5,2],[6,4.5,5]]}';
  const values = [1.5, 2, 3, 4.5, 5, 6];
  const content = (...numbers) => Buffer.from(Float64Array.from(numbers).buffer).toString('base64');
  const tftensor = (width, ...numbers) => ({
    dtype: 'DT_DOUBLE',
    tensorShape: { dim: [{ size: '2' }, { size: String(width) }] },
    tensorContent: content(...numbers),
  });
  const rows = [[1.5], [4.5]];

  test.each([
    ['text/csv', 'c,a,b\n3,1.5,2\n6,4.5,5\n', { predictions: rows }],
    ['application/json; format=pandas-split', split, rows],
    ['application/json; format=pandas-records', '[{"c":3,"a":1.5,"b":2},{"b":5,"c":6,"a":4.5}]', rows],
    ['application/json-numpy-split', split, rows],
  ])('as MLflow %s', async (type, body, answer) => {
    const { post, sent } = await modelTaking(matrix(['a', 'b', 'c']));
    expect((await post('/invocations', body, { 'content-type': type })).json).toEqual(answer);
    expect(sent()).toEqual([tensor('x', 'FP64', [2, 3], values)]);
  });

  test.each([
    ['tensor', { shape: [2, 3], values }, { shape: [2, 1], values: [1.5, 4.5] }],
    ['ndarray', [values.slice(0, 3), values.slice(3)], rows],
    ['tftensor', tftensor(3, ...values), tftensor(1, 1.5, 4.5)],
  ])('as Seldon %s', async (form, value, answer) => {
    const { post, sent } = await modelTaking(matrix(['a', 'b', 'c']));
    expect((await post('/api/v1.0/predictions', { data: { [form]: value } })).json.data[form]).toEqual(answer);
    expect(sent()).toEqual([tensor('x', 'FP64', [2, 3], values)]);
  });
});

describe('column order', () => {
  test.each([[['b', 10, 2]], ['as-sent']])('integer-like keys stay in place with columns %j', async (columns) => {
    const { post, sent } = await modelTaking(matrix(columns));
    await post(MLFLOW, '{"dataframe_records":[{"b":1,"10":2,"2":3},{"2":3,"b":1,"10":2}]}', JSON_TYPE);
    expect(sent()[0].data).toEqual([1, 2, 3, 1, 2, 3]);
  });

  test('without columns, CSV goes in the order sent and JSON objects are refused', async () => {
    const { post, sent } = await modelTaking(matrix(undefined));
    await post(MLFLOW, 'c,a,b\n1,2,3\n', CSV);
    expect(sent()[0].data).toEqual([1, 2, 3]);
    expect(await post(MLFLOW, { dataframe_records: [{ c: 1, a: 2, b: 3 }] })).toMatchObject(refusal(/set `columns`/));
    expect(await post(MLFLOW, '1,2,3\n4,5,6\n', CSV)).toMatchObject(refusal(/add a header/));
  });

  test.each([[['x', 'y', 'z']], ['as-sent'], [undefined]])(
    'a column may have the name of its input: %j',
    async (columns) => {
      const { post, sent } = await modelTaking(matrix(columns));
      for (const header of ['x,y,z', 'X,Y,Z']) {
        expect((await post(MLFLOW, `${header}\n1,2,3\n`, CSV)).status).toBe(200);
        expect(sent()).toEqual([tensor('x', 'FP64', [1, 3], [1, 2, 3])]);
      }
      await post('/json/m', { x: [4, 5, 6] });
      expect(sent()[0].data).toEqual([4, 5, 6]);
    },
  );

  test('a matrix is split by position among declared columns, each with its own type', async () => {
    const { post, sent } = await modelTaking([column('age', 'INT32'), column('city', 'BYTES')]);
    await post('/v1/models/m:predict', '{"instances":[[31,"Oslo"],[4,"Rome"]]}');
    expect(sent()).toMatchObject([
      tensor('age', 'INT32', [2], [31, 4]),
      tensor('city', 'BYTES', [2], ['Oslo', 'Rome']),
    ]);
    expect(await post('/v1/models/m:predict', { instances: [[1, 2, 3]] })).toMatchObject(refusal(/takes 2 columns/));
  });

  test('a wide table is matched by name, whatever the order and case of its header', async () => {
    const names = Array.from({ length: 3000 }, (_, at) => `f${at}`);
    const { post, sent } = await modelTaking(matrix(names, { shape: [-1, names.length] }));
    const positions = [...names.keys()];
    await post(MLFLOW, `${names.toReversed().join().toUpperCase()}\n${positions.toReversed()}\n`, CSV);
    expect(sent()[0].data).toEqual(positions);
  });
});

describe('headers and cells', () => {
  test('a BOM, CRLF, quotes, leading zeros and an empty cell all keep their meaning', async () => {
    const { post, sent } = await modelTaking([column('zip', 'BYTES'), column('note', 'BYTES'), column('n', 'FP64')]);
    await post(MLFLOW, '\ufeffzip,note,n\r\n00501,"a, ""b""",\r\n', CSV);
    expect(sent().map(({ data }) => data)).toEqual([['00501'], ['a, "b"'], [null]]);
  });

  test('an empty cell in an integer column is refused with its row and column', async () => {
    const { post } = await modelTaking([column('a', 'INT32'), column('b', 'INT32')]);
    expect(await post(MLFLOW, 'a,b\n1,2\n3,\n', CSV)).toMatchObject(refusal(/b.*row 2/));
  });

  test('one column never stands for two names, nor two columns for one', async () => {
    const twins = await modelTaking([column('t', 'INT32'), column('T', 'INT32')]);
    expect(await twins.post(MLFLOW, 't,other\n1,2\n', CSV)).toMatchObject(refusal(/missing column ..T/));
    const { post } = await modelTaking([column('age', 'INT32'), column('b', 'INT32')]);
    expect(await post(MLFLOW, 'Age,AGE,b\n1,2,3\n', CSV)).toMatchObject(refusal(/could each be/));
  });

  test('an optional input may be left out, but not half of it', async () => {
    const extra = { name: 'extra', datatype: 'FP64', shape: [-1, 2], columns: ['p', 'q'], optional: true };
    const { post } = await modelTaking([column('a', 'INT32'), extra]);
    expect((await post(MLFLOW, 'a,other\n1,2\n', CSV)).status).toBe(200);
    expect(await post(MLFLOW, 'a,p\n1,2\n', CSV)).toMatchObject(refusal(/missing column ..q/));
  });
});
