import { describe, expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { expectRecordedAnswer, only, recorded, resend, startReplayed } from '../support/recorded.js';
import { startV2, tensor } from '../support/v2.js';

const CSV = { 'content-type': 'text/csv' };
const PARQUET = { 'content-type': 'application/vnd.apache.parquet' };

function start(type, setup, { mlmodel = false, ...model } = {}) {
  const file = mlmodel ? `test/fixtures/recorded/mlmodel/${type}-${setup}` : undefined;
  return startReplayed(recorded(type, setup), { type, mlmodel: file }, model);
}

describe.each(['mlflow', 'mlflow1'])('in front of %s', (type) => {
  const base = `/${type}/m`;
  const TABLE = recorded(type, 'table');

  describe.each(['forest', 'table', 'dtypes'])('the model %s', (setup) => {
    const exchanges = only(recorded(type, setup), ({ reply }, name) => reply.status === 200 && name !== 'version');

    test.each(Object.keys(exchanges))('%s is answered alike when relayed and when read', async (name) => {
      for (const batching of [false, true]) {
        const { gateway } = await start(type, setup, { batching, answer: name });
        await expectRecordedAnswer(gateway, exchanges[name], { base });
      }
    });
  });

  test.each([
    ['{"inputs":[[1,2]]}', '{"inputs":[[1,2]]}'],
    ['{"inputs":[[1.0,2]]}', '{"inputs":[[1.0,2]]}'],
    ['{"inputs":[[1,"a"]]}', '{"inputs":[[1,"a"]]}'],
    ['{"inputs":{"a":[1],"b":[1.0]}}', '{"inputs":{"a":[1],"b":[1.0]}}'],
    ['{"inputs":[{"a":1}]}', '{"inputs":[{"a":1}]}'],
    ['{"instances":[{"a":1,"b":1.0}]}', '{"instances":[{"a":1,"b":1.0}]}'],
  ])('without a signature, %s keeps the layout and the dtypes that the model sees', async (body, sent) => {
    const { gateway, server } = await start(type, 'dtypes', { batching: true });
    await gateway.post(`${base}/invocations`, body, { 'content-type': 'application/json' });
    expect(server.posts().map(({ text }) => text)).toEqual([sent]);
  });

  test('/version tells the generation', async () => {
    const { text } = await (await start(type, 'forest')).gateway.get(`${base}/version`);
    expect(text.split('.')[0]).toBe(recorded(type, 'forest').version.reply.body.split('.')[0]);
  });

  test.each([
    ['fraction in a long', '1.7', 0],
    ['missing column', '"city"', 1],
  ])('with the MLmodel file, %s is refused with %s, after %i calls', async (name, cause, calls) => {
    const { gateway, server } = await start(type, 'table', { mlmodel: true });
    const { status, json } = await resend(gateway, TABLE[name], base);
    expect([status, json]).toEqual([400, { error_code: 'BAD_REQUEST', message: expect.stringContaining(cause) }]);
    expect(server.posts()).toHaveLength(calls);
  });

  test('the MLmodel file gives V2 callers metadata, and names the columns of a bare matrix', async () => {
    const { gateway, server } = await start(type, 'table', { mlmodel: true, answer: 'named inputs' });
    const { inputs, parameters } = (await gateway.get('/v2/models/m')).json;
    expect(inputs.map(({ name, datatype }) => `${name} ${datatype}`)).toEqual([
      'age INT64',
      'income FP64',
      'city BYTES',
    ]);
    expect(parameters).toEqual({ content_type: 'pd' });

    const { json } = await gateway.post('/v1/models/m:predict', { instances: [[31, 52, 'Oslo']] });
    expect(json).toEqual({ predictions: [{ score: 83.5, city: 'OSLO' }] });
    expect(server.posts()[0].text).toMatch(/"columns":\["age","income","city"\].*"data":\[\[31,52\.0,"Oslo"\]\]/);
  });

  test('a V2 caller gets typed predictions', async () => {
    const { gateway } = await start(type, 'forest');
    const rows = JSON.parse(recorded(type, 'forest').inputs.request.body).inputs;
    const { json } = await gateway.post('/v2/models/m/infer', { inputs: [tensor('x', 'FP64', [2, 4], rows.flat())] });
    expect(json.outputs).toEqual([tensor('predictions', 'INT64', [2], [0, 2])]);
  });

  test("a model's exception reaches another protocol's caller without its stack", async () => {
    const { gateway } = await start(type, 'table', { answer: 'model throws' });
    const { status, text } = await gateway.post('/json/m', { age: -1, income: 1, city: 'Oslo' });
    expect([status, text]).toEqual([400, expect.stringContaining('evaluating the model')]);
    expect(text).not.toContain('Traceback');
  });
});

describe('across generations, at the root', () => {
  test.each([
    ['mlflow1', 'pandas-split', 'mlflow'],
    ['mlflow1', 'pandas-records', 'mlflow'],
    ['mlflow1', 'json-numpy-split', 'mlflow'],
    ['mlflow', 'dataframe_split', 'mlflow1'],
    ['mlflow', 'dataframe_records', 'mlflow1'],
  ])("an %s caller's %s gets its own form of answer from %s", async (caller, name, backend) => {
    const { gateway } = await start(backend, 'table', { answer: 'csv' });
    await expectRecordedAnswer(gateway, recorded(caller, 'table')[name]);
  });

  test('params are a 501 where the server has none', async () => {
    const { status, json } = await resend(
      (await start('mlflow1', 'table')).gateway,
      recorded('mlflow', 'table').params,
    );
    expect([status, json]).toEqual([
      501,
      { error_code: 'NOT_IMPLEMENTED', message: expect.stringContaining('"scale"') },
    ]);
  });
});

describe('what only MLflow can read', () => {
  test.each([
    ['Parquet', Buffer.from('PAR1\x00\xffPAR1', 'latin1'), PARQUET],
    ["a language model's body", Buffer.from('{"messages": []}'), { 'content-type': 'application/json' }],
  ])('%s is relayed, even with batching on', async (_, body, headers) => {
    const { gateway, server } = await start('mlflow', 'forest', { batching: true, answer: 'inputs' });
    expect((await gateway.post('/invocations', body, headers)).json).toEqual({ predictions: [0, 2] });
    expect(server.posts()).toMatchObject([{ bytes: body, headers }]);
  });

  test('params go along with the rows', async () => {
    const { gateway, server } = await start('mlflow', 'table', { batching: true });
    await resend(gateway, recorded('mlflow', 'table').params);
    expect(server.posts()[0].json.params).toEqual({ scale: 2 });
  });
});

describe('as a frontend for a V2 server that takes one matrix', () => {
  async function startSum() {
    const server = await startV2(({ inputs: [{ data }] }) => ({
      outputs: [tensor('y', 'FP64', [1], [10 * data[0] + data[1]])],
    }));
    const inputs = [{ name: 'x', datatype: 'FP64', shape: [-1, 2], columns: ['tens', 'ones'] }];
    return startModel(server.backend, { inputs });
  }

  const SPLIT = { columns: ['ones', 'tens'], index: [0], data: [[2.5, 4]] };
  const RECORDS = [{ ones: 2.5, tens: 4 }];
  const typed = (type) => ({ 'content-type': type });

  test.each([
    ['dataframe_split', { dataframe_split: SPLIT }],
    ['dataframe_records', { dataframe_records: RECORDS }],
    ['instances', { instances: RECORDS }],
    ['inputs by name', { inputs: { ones: [2.5], tens: [4] } }],
    ['inputs as a matrix', { inputs: [[4, 2.5]] }],
    ['CSV', 'ones,tens\n2.5,4\n', CSV],
    ['CSV as a spreadsheet saves it', '\ufeff"Ones"; Tens \r\n2,5;4\r\n\r\n', CSV],
  ])('%s', async (_, body, headers = {}) => {
    expect((await (await startSum()).post('/invocations', body, headers)).json).toEqual({ predictions: [42.5] });
  });

  test.each([
    ['application/json; format=pandas-split', SPLIT],
    ['application/json; format=pandas-records', RECORDS],
    ['application/json-numpy-split', SPLIT],
    ['application/json', SPLIT],
    ['application/json', RECORDS],
  ])('1.x: %s with %j gets a bare reply', async (type, body) => {
    expect((await (await startSum()).post('/invocations', body, typed(type))).json).toEqual([42.5]);
  });

  test.each([
    ['two layouts', { inputs: [[1, 2]], instances: [[1, 2]] }, {}, 400, 'exactly one of'],
    ['a stray key in a frame', { dataframe_split: { ...SPLIT, rows: 1 } }, {}, 400, '"rows"'],
    ['rows wider than the header', { dataframe_split: { ...SPLIT, data: [[1, 2, 3]] } }, {}, 400, 'names 2 columns'],
    ['an index of another length', { dataframe_split: { ...SPLIT, index: [0, 1] } }, {}, 400, 'one label per row'],
    ['no records', { dataframe_records: [] }, {}, 400, 'at least one row'],
    ['CSV without a header', '4,2.5\n1,2\n', CSV, 400, '"tens"'],
    ['Parquet', 'PAR1', PARQUET, 400, 'cannot be read as Parquet'],
    ['a 1.x Content-Type', SPLIT, typed('application/json; format=pandas-split'), 415, 'mlflow1'],
    ['plain text', 'hi', typed('text/plain'), 415, 'application/json, text/csv'],
  ])('refuses %s', async (_, body, headers, status, cause) => {
    const reply = await (await startSum()).post('/mlflow/m/invocations', body, headers);
    expect([reply.status, reply.json.message]).toEqual([status, expect.stringContaining(cause)]);
  });
});
