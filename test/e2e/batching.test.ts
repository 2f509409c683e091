import { describe, expect, test } from 'vitest';
import { startBatched } from '../support/batching.js';
import { startModel } from '../support/gateway.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2, tensor } from '../support/v2.js';

const metadata = DOUBLING_METADATA;
const dataOf = (replies) => replies.map(({ json }) => json.outputs[0].data);
const shapesOf = (calls) => calls.map(({ inputs }) => inputs[0].shape);
const oneRowEach = (...values) => values.map((value) => rowsRequest([[value]]));

describe('who shares a call', () => {
  test('strings labelled with their length are repaired, in requests and in the reply', async () => {
    const echo = ({ inputs: [x] }) => ({ outputs: [{ ...x, shape: [x.data.join('').length] }] });
    const text = (shape, value) => ({ inputs: [tensor('text', 'BYTES', shape, [value])] });
    const { together } = await startBatched(echo);
    const { replies, calls } = await together([text([11], 'hello world'), text([3], 'hey')], text([1], 'warm'));
    expect(shapesOf(calls)).toEqual([[2]]);
    expect(replies.map(({ json }) => json.outputs)).toEqual([
      [tensor('text', 'BYTES', [1], ['hello world'])],
      [tensor('text', 'BYTES', [1], ['hey'])],
    ]);
  });

  test('equal shapes share a call, and another shape goes apart, unpadded', async () => {
    const { together } = await startBatched(doubling, { metadata });
    const { replies, calls } = await together([[[1, 2]], [[3, 4, 5]], [[6, 7]]].map((rows) => rowsRequest(rows)));
    expect(shapesOf(calls)).toEqual([
      [2, 2],
      [1, 3],
    ]);
    expect(dataOf(replies)).toEqual([
      [2, 4],
      [6, 8, 10],
      [12, 14],
    ]);
  });

  test('different parameters or outputs make different calls, each with its own id', async () => {
    const scaling = ({ inputs: [x], parameters, outputs }) => ({
      outputs: [
        { ...x, name: outputs?.[0].name ?? 'y', data: x.data.map((value) => value * (parameters?.scale ?? -1)) },
      ],
    });
    const { together } = await startBatched(scaling, { metadata });
    const { replies, calls } = await together([
      rowsRequest([[1]], { id: 'p', parameters: { scale: 2 } }),
      rowsRequest([[1]], { id: 'q', parameters: { scale: 10 } }),
      rowsRequest([[1]], { id: 'r', outputs: [{ name: 'predict_proba' }] }),
    ]);
    expect(calls).toHaveLength(3);
    expect(replies.map(({ json }) => [json.id, json.outputs[0].name, json.outputs[0].data])).toEqual([
      ['p', 'y', [2]],
      ['q', 'y', [10]],
      ['r', 'predict_proba', [-1]],
    ]);
  });

  test('callers of different protocols share a call that carries a fresh id', async () => {
    const { together, gateway, fake } = await startBatched(doubling, { metadata });
    const { replies, calls } = await together([
      () => gateway.post('/v2/models/m/infer', rowsRequest([[1]], { id: 'mine' }), { 'x-request-id': 'mine' }),
      () => gateway.post('/v1/models/m:predict', { instances: [[2]] }),
      () => gateway.post('/mlflow/m/invocations', { inputs: [[3]] }),
      () => gateway.post('/predictions/m', [4]),
      () => gateway.post('/json/m', { x: [5] }),
    ]);
    expect(shapesOf(calls)).toEqual([[5, 1]]);
    expect(calls[0].id).toMatch(/^[0-9a-f-]{36}$/);
    expect(fake.posts().at(-1).headers['x-request-id']).toBe(calls[0].id);
    expect(replies[0].json).toMatchObject({ id: 'mine', outputs: [{ data: [2] }] });
    expect(replies.slice(1).map(({ json }) => json)).toEqual([
      { predictions: [[4]] },
      { predictions: [[6]] },
      [8],
      { y: [10] },
    ]);
    expect(await gateway.metric('tensorgate_batch_rows_sum', { model: 'm' })).toBe(6);
    expect(await gateway.metric('tensorgate_batch_rows_count', { model: 'm' })).toBe(2);
    expect(await gateway.metric('tensorgate_queue_duration_seconds_count', { model: 'm' })).toBe(6);
  });

  test('forwarded credentials keep callers apart', async () => {
    const { together, infer, fake } = await startBatched(doubling, {
      metadata,
      backend: { forwardHeaders: ['X-Tenant'] },
    });
    await together(['a', 'b', 'a'].map((tenant, at) => () => infer(rowsRequest([[at]]), { 'x-tenant': tenant })));
    const sent = fake.posts().slice(1);
    expect(sent.map(({ headers, json }) => [headers['x-tenant'], json.inputs[0].data])).toEqual([
      ['a', [0, 2]],
      ['b', [1]],
    ]);
  });

  test('an input without rows is sent once, and only equal ones are merged', async () => {
    const inputs = [...metadata.inputs, { name: 'scale', datatype: 'FP32', shape: [1] }];
    const model = ({ inputs: [x, scale] }) => ({
      outputs: [{ ...x, name: 'y', data: x.data.map((v) => v * scale.data[0]) }],
    });
    const scaled = (value, scale) => ({
      inputs: [tensor('scale', 'FP32', [1], [scale]), tensor('x', 'FP32', [1, 1], [value])],
    });
    const { together } = await startBatched(model, { metadata: { ...metadata, inputs } });
    const { replies, calls } = await together([scaled(1, 2), scaled(2, 10), scaled(3, 2)], scaled(0, 0));
    expect(calls.map(({ inputs }) => inputs.map(({ data }) => data))).toEqual([
      [[1, 3], [2]],
      [[2], [10]],
    ]);
    expect(dataOf(replies)).toEqual([[2], [20], [6]]);
  });

  test('the calls of a sequence are never merged', async () => {
    const { together } = await startBatched(doubling, { metadata });
    const { calls } = await together(
      [1, 2, 3].map((value) => rowsRequest([[value]], { parameters: { sequence_id: 7 } })),
    );
    expect(shapesOf(calls)).toEqual(Array(3).fill([1, 1]));
  });

  test('with no signature, inputs that differ in their first dimension run alone and uncut', async () => {
    const uneven = { inputs: [tensor('x', 'FP32', [3], [1, 2, 3]), tensor('k', 'INT32', [1], [1])] };
    const { together } = await startBatched(doubling, { batching: { maxRows: 2 } });
    const { calls } = await together([uneven, uneven]);
    expect(shapesOf(calls)).toEqual([[3], [3]]);
  });
});

describe('checking a reply before it is sliced', () => {
  const sum = (values) => values.reduce((a, b) => a + b);
  const transposed = ({ inputs: [x] }) => ({ outputs: [tensor('y', 'FP32', [1, x.data.length], x.data)] });
  const mean = ({ inputs: [x] }) => ({ outputs: [tensor('y', 'FP32', [1, 1], [sum(x.data) / x.data.length])] });
  const pairwise = ({ inputs: [{ data }] }) => ({
    outputs: [
      tensor(
        'y',
        'FP32',
        [data.length, data.length],
        data.flatMap((a) => data.map((b) => Math.max(a, b))),
      ),
    ],
  });

  test.each([
    ['shape [1,3]', transposed, metadata],
    ['shape [1,3] and no signature', transposed, undefined],
    ['a single mean', mean, metadata],
    ['a value for each pair of rows', pairwise, metadata],
    ['a value for each pair of rows and no signature', pairwise, undefined],
  ])('a reply with %s makes each caller run alone, and pauses batching', async (_, model, metadata) => {
    const { together, gateway } = await startBatched(model, { metadata });
    const { replies } = await together(oneRowEach(1, 2, 6));
    expect(dataOf(replies)).toEqual([[1], [2], [6]]);
    expect(await gateway.metric('tensorgate_batch_pauses_total', { model: 'm' })).toBe(1);
    expect(gateway.logs.filter(({ level }) => level === 'warn')).toMatchObject([{ model: 'm', msg: /run alone/ }]);
    expect(shapesOf((await together(oneRowEach(1, 2, 6))).calls)).toEqual(Array(3).fill([1, 1]));
  });

  const withClasses = (request) => ({
    outputs: [...doubling(request).outputs, tensor('classes', 'BYTES', [3], ['a', 'b', 'c'])],
  });
  const classesOf = (replies) => replies.map(({ json }) => json.outputs[1].data);
  const declared = { ...metadata, outputs: [...metadata.outputs, { name: 'classes', datatype: 'BYTES', shape: [3] }] };

  test('an output with a fixed first dimension is not sliced, even where its length fits', async () => {
    const { together } = await startBatched(withClasses, { metadata: declared });
    const { replies } = await together(oneRowEach(1, 2, 3), rowsRequest([[0, 0]]));
    expect(classesOf(replies)).toEqual(Array(3).fill(['a', 'b', 'c']));
  });

  test('with no signature, a length that matched by accident in the solo call is not trusted', async () => {
    const { together } = await startBatched(withClasses);
    const { replies } = await together(oneRowEach(1, 2, 3), rowsRequest([[0], [0], [0]]));
    expect(classesOf(replies)).toEqual(Array(3).fill(['a', 'b', 'c']));
    expect(dataOf(replies)).toEqual([[2], [4], [6]]);
  });

  test('an output marked as shared goes whole to every caller', async () => {
    const settings = { outputs: [{ name: 'classes', shared: true }] };
    const { together } = await startBatched(withClasses, { metadata: declared, settings });
    const { replies, calls } = await together(oneRowEach(1, 2, 3));
    expect(shapesOf(calls)).toEqual([[3, 1]]);
    expect(classesOf(replies)).toEqual(Array(3).fill(['a', 'b', 'c']));
    expect(dataOf(replies)).toEqual([[2], [4], [6]]);
  });

  test('with no signature, the first call of a kind runs alone', async () => {
    const { together } = await startBatched(doubling);
    const { calls } = await together(oneRowEach(1, 2, 3), rowsRequest([[0, 0]]));
    expect(shapesOf(calls)).toEqual([
      [1, 1],
      [2, 1],
    ]);
  });

  test('reply parameters that were worked out from the rows never reach another caller', async () => {
    const model = (request) => ({
      ...doubling(request),
      parameters: { greatest: Math.max(...request.inputs[0].data) },
    });
    const { together } = await startBatched(model, { metadata });
    const { replies } = await together(oneRowEach(1, 2, 3), rowsRequest([[0, 0]]));
    expect(replies.map(({ json }) => json.parameters.greatest)).toEqual([1, 2, 3]);
  });

  test('constant reply parameters go to everyone', async () => {
    const { together } = await startBatched((request) => ({ ...doubling(request), parameters: { unit: 'cm' } }), {
      metadata,
    });
    const { replies, calls } = await together(oneRowEach(1, 2, 3));
    expect(calls).toHaveLength(1);
    expect(replies.map(({ json }) => json.parameters)).toEqual(Array(3).fill({ unit: 'cm' }));
  });
});

describe('failures', () => {
  test.each([400, 500])(
    'a %i that quotes the input fails only the guilty request, with its own values',
    async (status) => {
      const picky = (request) => {
        const { data } = request.inputs[0];
        return data.includes(666) ? { status, body: { error: `cannot take ${data}` } } : doubling(request);
      };
      const { together, gateway } = await startBatched(picky, { metadata });
      const { replies } = await together(oneRowEach(1111, 666, 3333));
      expect(replies.map((reply) => reply.status)).toEqual([200, status === 400 ? 400 : 502, 200]);
      expect(replies[1].json.error).toMatch(/cannot take 666$/);
      expect(dataOf([replies[0], replies[2]])).toEqual([[2222], [6666]]);
      expect(JSON.stringify(gateway.logs)).not.toMatch(/cannot take/);
    },
  );

  test('a backend that refuses everything is not stormed, and its text for one caller reaches no other', async () => {
    const busy = ({ inputs }) => ({ status: 503, body: { error: `too busy for ${inputs[0].data}` } });
    const { together } = await startBatched(busy, { metadata, config: { max_batch_size: 64 } });
    const values = Array.from({ length: 40 }, (_, at) => 1000 + at);
    expect((await together(oneRowEach(...values))).calls).toHaveLength(1 + 16);
    const { replies, calls } = await together(oneRowEach(...values));
    expect(calls).toHaveLength(1 + 2);
    for (const [at, { status, headers, text }] of replies.entries()) {
      expect([status, headers['retry-after']]).toEqual([503, '1']);
      expect(text.replace(String(values[at]), '')).not.toMatch(/\d{4}/);
    }
  });

  test('a request whose shape disagrees with its data goes alone, for the server to judge', async () => {
    const strict = (request) => (request.inputs[0].data.includes(8) ? { status: 400, body: {} } : doubling(request));
    const { together } = await startBatched(strict, { metadata });
    const surplus = { inputs: [tensor('x', 'FP32', [1, 1], [7, 8])] };
    const { replies, calls } = await together([rowsRequest([[1]]), surplus, rowsRequest([[3]])]);
    expect(replies.map(({ status }) => status)).toEqual([200, 400, 200]);
    expect(calls.map(({ inputs }) => inputs[0].data)).toEqual([
      [7, 8],
      [1, 3],
    ]);
  });
});

describe('limits', () => {
  const counting = (from, rows) => rowsRequest(Array.from({ length: rows }, (_, at) => [from + at]));

  test.each([
    ['a signature', metadata],
    ['no signature', undefined],
  ])('with %s, no call exceeds the row limit, and answers keep their order', async (_, metadata) => {
    const requests = [counting(0, 3), counting(10, 3), counting(20, 3), counting(30, 10)];
    const { together } = await startBatched(doubling, { metadata, batching: { maxRows: 4 } });
    const { replies, calls } = await together(requests);
    expect(Math.max(...shapesOf(calls).map(([rows]) => rows))).toBe(4);
    expect(dataOf(replies)).toEqual(requests.map(({ inputs }) => inputs[0].data.map((value) => 2 * value)));
    expect(replies[3].json.outputs[0].shape).toEqual([10, 1]);
  });

  test('bytes count as well as rows', async () => {
    const { together } = await startBatched(doubling, { metadata, batching: { maxBytes: '8B' } });
    const { replies, calls } = await together([...oneRowEach(1, 2, 3), counting(10, 5)]);
    expect(Math.max(...shapesOf(calls).map(([rows]) => rows))).toBe(2);
    expect(dataOf(replies)).toEqual([[2], [4], [6], [20, 22, 24, 26, 28]]);
  });

  test('a large request is asked whole where its answer is about all its rows', async () => {
    const count = ({ inputs: [x] }) => ({ outputs: [tensor('y', 'FP32', [1, 1], [x.data.length])] });
    const { infer } = await startBatched(count, { batching: { maxRows: 4 } });
    expect(dataOf([await infer(counting(0, 10))])).toEqual([[10]]);
  });

  test("Triton's max_batch_size holds with batching off too", async () => {
    const strict = (request) =>
      request.inputs[0].shape[0] > 4 ? { status: 400, body: { error: 'too many' } } : doubling(request);
    const fake = await startV2(strict, { metadata, config: { max_batch_size: 4 } });
    const gateway = await startModel(fake.backend);
    const reply = await gateway.post('/v2/models/m/infer', counting(0, 6));
    expect(dataOf([reply])).toEqual([[0, 2, 4, 6, 8, 10]]);
  });
});

describe('padding', () => {
  test('different lengths share a call, and each answer is trimmed back', async () => {
    const batching = { padding: { values: { x: -1 }, buckets: [4, 8], trim: ['y'] } };
    const { together } = await startBatched(doubling, { metadata, batching });
    const rows = [[1], [2, 3, 4], [1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 6, 7, 8, 9]];
    const { replies, calls } = await together(rows.map((row) => rowsRequest([row])));
    expect(shapesOf(calls)).toEqual([
      [2, 4],
      [1, 8],
      [1, 9],
    ]);
    expect(calls[0].inputs[0].data).toEqual([1, -1, -1, -1, 2, 3, 4, -1]);
    expect(replies.map(({ json }) => json.outputs[0].shape)).toEqual(rows.map((row) => [1, row.length]));
    expect(dataOf(replies)).toEqual(rows.map((row) => row.map((value) => 2 * value)));
  });

  test.each([1, 4, 9])('a model with a fixed batch size of 4 takes %i rows', async (count) => {
    const gateway = await startModel(
      { type: 'onnx', path: 'test/fixtures/onnx/fixed_batch.onnx' },
      { batching: { fixedRows: 4 } },
    );
    const instances = Array.from({ length: count }, (_, at) => [at, -at - 1]);
    const { json } = await gateway.post('/v1/models/m:predict', { instances });
    expect(json.predictions).toEqual(instances.map((row) => row.map((value) => 2 * value)));
  });
});

test('what the batcher has learned outlives a reload that changes the model', async () => {
  const { fake, gateway, infer } = await startBatched(doubling);
  for (let call = 0; call < 3; call++) await infer(rowsRequest([[call]]));
  const learned = await gateway.metric('tensorgate_backend_fixed_cost_seconds');
  expect(learned).toBeGreaterThan(0);
  const reloadWith = (keys) =>
    gateway.reload({ backends: { b: fake.backend }, models: { m: { backend: 'b', batching: true, ...keys } } });
  await reloadWith({ timeout: '5s' });
  expect(await gateway.metric('tensorgate_backend_fixed_cost_seconds')).toBe(learned);
  await reloadWith({ upstreamModel: 'another' });
  expect(await gateway.metric('tensorgate_backend_fixed_cost_seconds')).toBe(0);
});
