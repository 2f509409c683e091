import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scratchFolder } from '../support/command.js';
import { startModel } from '../support/gateway.js';
import { rowsRequest, tensor } from '../support/v2.js';

const fixture = (name) => `test/fixtures/onnx/${name}`;
const serve = (name, model = {}) => startModel({ type: 'onnx', path: fixture(`${name}.onnx`) }, model);
const PREDICT = '/v1/models/m:predict';
const INFER = '/v2/models/m/infer';
const answer = async (gateway, body) => (await gateway.post('/json/m', body)).json;

describe.each([false, true])('rows, with batching %s', (batching) => {
  test('each row of a forest with two targets gets its own probabilities', async () => {
    const gateway = await serve('two_targets', { batching });
    const rows = [{ X: [0, 1] }, { X: [0, 0] }];
    const own = [
      {
        label: [0, 1],
        probabilities: [
          [1, 0],
          [0, 1],
        ],
      },
      {
        label: [0, 0],
        probabilities: [
          [1, 0],
          [1, 0],
        ],
      },
    ];
    expect(await answer(gateway, rows)).toEqual(own);
    expect(await Promise.all(rows.map((row) => answer(gateway, row)))).toEqual(own);
  });

  test("a detector's finds stay with their row, and one find is a list of one", async () => {
    const gateway = await serve('detector', { batching });
    expect(await answer(gateway, { x: [3, 0] })).toEqual({ found: [3] });
    expect((await gateway.post('/predictions/m', [3, 0])).json).toEqual([3]);
    const rows = [
      [1, 2],
      [0, 0],
    ];
    expect((await gateway.post(PREDICT, { instances: rows })).json).toEqual({ predictions: [[1, 2], []] });
    expect(await Promise.all(rows.map((x) => answer(gateway, { x })))).toEqual([{ found: [1, 2] }, { found: [] }]);
  });

  test.each([[undefined], [[{ name: 'classes', shared: true }]]])(
    'a constant goes whole to each row (%j)',
    async (outputs) => {
      const gateway = await serve('constant', { batching, outputs });
      const rows = [
        [1, 2],
        [3, 4],
      ];
      const classes = ['no', 'yes'];
      expect(
        await answer(
          gateway,
          rows.map((x) => ({ x })),
        ),
      ).toEqual(rows.map((y) => ({ y, classes })));
      expect((await gateway.post(`/kserve-v1/m${PREDICT}`, { instances: rows })).json.predictions).toEqual({
        y: rows,
        classes,
      });
    },
  );
});

test('padding trims what follows the length, and leaves whole what is only as wide as the bucket', async () => {
  const gateway = await serve('pooled', { batching: { padding: { values: { x: 0 }, buckets: [4] } } });
  expect(await answer(gateway, { x: [1, 2] })).toEqual({ pooled: [3, 6, 9, 12], tokens: [-1, -2] });
});

describe('scores', () => {
  test("a default classifier export keeps its classes' names", async () => {
    const gateway = await serve('classes135', { topK: 1 });
    expect(Object.keys((await gateway.post('/predictions/m', [1, 0])).json)).toEqual(['5']);
    const outputs = [{ name: 'output_probability', parameters: { classification: 1 } }];
    expect((await gateway.post(INFER, rowsRequest([[1, 0]], { outputs }))).json.outputs[0].data[0]).toMatch(/:2:5$/);
  });

  test('softmax of a single logit is warned of at load, and sigmoid gives its probability', async () => {
    const { logs } = await serve('logit', { softmax: true, topK: 1 });
    expect(logs).toMatchObject([{ level: 'warn', model: 'm', msg: expect.stringContaining('sigmoid') }]);
    expect(await answer(await serve('logit', { sigmoid: true }), { x: [0] })).toEqual({ y: [0.5] });
    expect(await answer(await serve('logit', { sigmoid: true, topK: 1 }), { x: [0] })).toEqual({ y: { 0: 0.5 } });
  });

  test('one logit and two labels are both classes with sigmoid, and an error that asks for it without', async () => {
    const labels = join(scratchFolder(), 'labels.txt');
    writeFileSync(labels, 'ham\nspam\n');
    const { y } = await answer(await serve('logit', { sigmoid: true, topK: 2, labels }), { x: [-1] });
    expect(Object.entries(y)).toEqual([
      ['ham', expect.closeTo(0.731)],
      ['spam', expect.closeTo(0.269)],
    ]);
    expect(JSON.stringify(await answer(await serve('logit', { topK: 2, labels }), { x: [-1] }))).toContain('sigmoid');
  });

  test('each token is ranked by itself', async () => {
    const gateway = await serve('tokens', { topK: 1, softmax: true });
    const third = expect.closeTo(1 / 3);
    expect(
      await answer(gateway, {
        x: [
          [0, 99, 0],
          [5, 5, 5],
        ],
      }),
    ).toEqual({ y: [{ 1: 1 }, { 0: third }] });
  });
});

describe('graphs', () => {
  test.each([
    ['stored_default', { x: [1, 2] }, { y: [2, 4] }],
    ['stored_default', { x: [1, 2], k: 10 }, { y: [10, 20] }],
    ['optional', { x: [1, 2] }, { y: [1, 2], hinted: false }],
    ['optional', { x: [1, 2], hint: [1] }, { y: [1, 2], hinted: true }],
    [
      'map_input',
      [
        { a: 2, b: 3 },
        { b: 1, unknown: 5 },
      ],
      [{ variable: [23] }, { variable: [1] }],
    ],
    ['sequence', { x: [1, 2, 3] }, { parts: [[[1]], [[2, 3]]] }],
    ['no_inputs', {}, { y: [42] }],
    ['tfidf', { text: 'GOOD good Film' }, { variable: [0, 1, 2] }],
    ['double', [], []],
  ])('%s takes %j', async (name, body, expected) => {
    expect(await answer(await serve(name), body)).toEqual(expected);
  });

  test('a positional row of numbers and text is dealt to one input per column', async () => {
    const { json } = await (await serve('columns')).post(PREDICT, { instances: [[41, 'Oslo']] });
    expect(json).toEqual({ predictions: [{ minus: [-41], where: ['Oslo'] }] });
  });

  test('a lone input may have another name, and a scalar the shape [1]', async () => {
    const x = tensor('input-0', 'FP32', [1, 2], [1, 2]);
    const gateway = await serve('stored_default');
    expect((await gateway.post(INFER, { inputs: [x] })).json.outputs[0].data).toEqual([2, 4]);
    const inputs = [{ ...x, name: 'x' }, tensor('k', 'FP32', [1], [3])];
    expect((await gateway.post(INFER, { inputs })).json.outputs[0].data).toEqual([3, 6]);
  });

  test('weights may lie behind links, and a reload takes up new ones', async () => {
    const folder = scratchFolder();
    for (const name of ['blobs', 'snapshot']) mkdirSync(join(folder, name));
    for (const name of ['external.onnx', 'external.data']) {
      copyFileSync(fixture(name), join(folder, 'blobs', `hash-of-${name}`));
      symlinkSync(`../blobs/hash-of-${name}`, join(folder, 'snapshot', name));
    }
    const backend = { type: 'onnx', path: join(folder, 'snapshot/external.onnx') };
    const gateway = await startModel(backend);
    expect(await answer(gateway, { x: [1, 2] })).toEqual({ y: [10, 200] });
    const weights = new Float32Array(new Uint8Array(readFileSync(fixture('external.data'))).buffer);
    writeFileSync(
      join(folder, 'blobs/hash-of-external.data'),
      weights.map((weight) => -weight),
    );
    expect(await gateway.reload({ backends: { b: backend }, models: { m: { backend: 'b' } } })).toBe(true);
    expect(await answer(gateway, { x: [1, 2] })).toEqual({ y: [-10, -200] });
  });
});

describe('input keys', () => {
  const inputs = [
    { name: 'years', from: 'age' },
    { name: 'city', default: 'Oslo' },
  ];

  test('from renames an input, and default fills one in, also in some rows only', async () => {
    const gateway = await serve('columns', { inputs, batching: true });
    expect(await answer(gateway, { years: 1 })).toEqual({ minus: [-1], where: ['Oslo'] });
    const rows = await answer(gateway, [{ years: 1, city: 'Rome' }, { years: 2 }]);
    expect(rows.map(({ where }) => where)).toEqual([['Rome'], ['Oslo']]);
    expect((await gateway.get('/v2/models/m')).json.inputs.map(({ name }) => name)).toEqual(['years', 'city']);
  });

  const matrix = { inputs: [{ name: 'x', columns: ['a', 'b'], default: 7 }], extraColumns: 'ignore' };

  test('a default fills a column, but never takes the place of what was sent', async () => {
    const gateway = await serve('stored_default', matrix);
    expect(await answer(gateway, { a: 1, id: 0 })).toEqual({ y: [2, 14] });
    expect((await gateway.post(INFER, rowsRequest([[1, 2]]))).json.outputs[0].data).toEqual([2, 4]);
    for (const body of [
      { c: 1, d: 2 },
      { a: 1, B: 2 },
    ])
      expect((await gateway.post('/json/m', body)).status).toBe(400);
    expect((await gateway.post('/invocations', '1,2\n3,4\n', { 'content-type': 'text/csv' })).status).toBe(400);
  });

  test.each([
    { name: 'x', columns: ['a', 'b'], default: [1, 2] },
    { name: 'x', datatype: 'FP32', default: 'hello' },
  ])('a default that could never be used is refused at load: %j', async (input) => {
    await expect(serve('stored_default', { inputs: [input] })).rejects.toThrow(/default/);
  });

  test('one mismatch disproves a declared row axis', async () => {
    const gateway = await serve('detector', { outputs: [{ name: 'found', rowAxis: 0 }] });
    expect(await answer(gateway, { x: [3, 4] })).toEqual({ found: [3, 4] });
    expect(await answer(gateway, [{ x: [3, 4] }, { x: [0, 0] }])).toEqual([{ found: [3, 4] }, { found: [] }]);
  });

  test.each([
    ['ignore', '/json/m', { years: 1, id: 7 }, 200],
    [undefined, '/json/m', { years: 1, id: 7 }, 400],
    [undefined, '/invocations', { dataframe_records: [{ years: 1, id: 7 }] }, 200],
    ['refuse', '/invocations', { dataframe_records: [{ years: 1, id: 7 }] }, 400],
  ])('with extraColumns %s, %s %j is a %i', async (extraColumns, path, body, status) => {
    expect((await (await serve('columns', { inputs, extraColumns })).post(path, body)).status).toBe(status);
  });

  test.each(['1,2,\n3,4,\n', `'1,="2"\n"3",'4\n`])("a spreadsheet's %j is read as numbers", async (body) => {
    const { text } = await (await serve('stored_default')).post('/sagemaker/m/invocations', body, {
      'content-type': 'text/csv',
    });
    expect(JSON.parse(text)).toEqual([
      [2, 4],
      [6, 8],
    ]);
  });

  test.each(['text/csv', 'application/json'])('UTF-16 as %s is refused by name', async (type) => {
    const body = Buffer.from('\ufeff[[1,2]]', 'utf16le');
    const { status, text } = await (await serve('double')).post('/sagemaker/m/invocations', body, {
      'content-type': type,
    });
    expect([status, text]).toEqual([400, expect.stringContaining('UTF-16')]);
  });
});
