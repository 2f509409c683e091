import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { deferred } from '../../src/core/concurrency.js';
import { MiB, npzOf, tftensorOf } from '../support/bombs.js';
import { startGateway, startModel } from '../support/gateway.js';
import { inferRequest, inferTensors, startGrpcModel, startV2Grpc } from '../support/grpc.js';
import { startServer } from '../support/server.js';
import { doubling, rowsRequest, startV2, tensor } from '../support/v2.js';
import { startHeld } from './held.js';
import { onnx, scratch, until } from './processes.js';

// Requests that are too much work for the main thread.

const JSON_TYPE = { 'content-type': 'application/json' };
const MANY = 400_000;

/** The threads that start from now until the test ends. */
function watchThreads() {
  const threads = [];
  const note = (thread) => threads.push(thread);
  process.on('worker', note);
  onTestFinished(() => void process.off('worker', note));
  return threads;
}
const manyRows = (first = 0) => ({ instances: Array.from({ length: MANY }, (_, at) => [at || first]) });

/** Probes liveness, one request after another, until `work` is answered. */
async function withProbes(gateway, work) {
  let probes = 0;
  let isDone = false;
  const result = work.finally(() => {
    isDone = true;
  });
  for (; !isDone; probes++) expect((await gateway.get('/v2/health/live')).status).toBe(200);
  return { status: (await result).status, probes };
}

test.for([
  [
    'parameters',
    '/v2/models/m/infer',
    JSON_TYPE,
    () => `{"parameters":{"a":[${'{"k":"v"},'.repeat(1e6)}0]},"inputs":[]}`,
  ],
  ['a tftensor', '/seldon/m/predict', JSON_TYPE, () => tftensorOf(32 * MiB)],
  ['an npz of booleans', '/djl/m/predictions/m', { 'content-type': 'tensor/npz' }, () => npzOf(16 * MiB)],
])('%s is decoded off the main thread', async ([, path, headers, body]) => {
  const backend = await startServer(({ method }) => (method === 'POST' ? { body: { predictions: [1] } } : undefined));
  const gateway = await startModel({ type: 'mlflow', url: backend.url });
  const threads = watchThreads();
  const { status, probes } = await withProbes(gateway, gateway.post(path, body(), headers));
  expect([status < 500, threads.length, probes > 1]).toEqual([true, 1, true]);
});

test.for(['csv', 'split', 'records'])('a table of 200,000 rows by 26 columns is served as %s', async (form) => {
  const columns = [...'abcdefghijklmnopqrstuvwxyz'];
  const rows = Array.from({ length: 200_000 }, (_, row) =>
    columns.map((_, at) => (at === 25 ? `t${row % 9}` : (row + at) / 4)),
  );
  const body = {
    csv: () => [columns, ...rows].join('\n'),
    split: () => JSON.stringify({ dataframe_split: { columns, data: rows } }),
    records: () =>
      `{"dataframe_records":[${rows.map((row) => JSON.stringify(Object.fromEntries(row.map((cell, at) => [columns[at], at === 25 ? cell : cell % 100]))))}]}`,
  }[form]();
  const { backend } = await startV2(({ inputs }) => ({ outputs: inputs.slice(-2) }));
  const gateway = await startModel(backend, { timeout: '3m' });
  const reply = await gateway.post('/mlflow/m/invocations', body, {
    'content-type': form === 'csv' ? 'text/csv' : 'application/json',
  });
  expect(reply.status).toBe(200);
  const { y, z } = reply.json.predictions;
  expect([y.length, y.at(-1), z.at(-1)]).toEqual([200_000, form === 'records' ? 5.75 : 50_005.75, 't1']);
});

test('each of a crowd of large requests gets its own values back', async () => {
  // The backend answers none until it has all, so that they are on the thread together.
  const CROWD = 8;
  const all = deferred();
  let arrived = 0;
  const fake = await startV2(async (request) => {
    if (++arrived === CROWD) all.resolve();
    await all.promise;
    return doubling(request);
  });
  const { server } = await startModel(fake.backend);
  const ask = async (first) => {
    const init = { method: 'POST', body: JSON.stringify(manyRows(first)) };
    const { predictions } = await (
      await server.app.fetch(new Request('http://gateway/v1/models/m:predict', init))
    ).json();
    return [predictions.length, predictions.findIndex(([value], at) => value !== 2 * (at || first))];
  };
  const replies = await Promise.all(Array.from({ length: CROWD }, (_, at) => ask(at + 1)));
  expect(replies).toEqual(Array(CROWD).fill([MANY, -1]));
});

test('a large request is keyed, counted, cut, cached and logged as any other', async () => {
  const fake = await startV2();
  const rest = { auth: { keys: [{ key: 'k', rateLimit: { perSecond: 0.001, burst: 2 } }] }, log: { access: true } };
  const gateway = await startModel(fake.backend, { batching: { maxRows: MANY / 2 + 1 }, cache: true }, rest);
  const send = () => gateway.post('/v1/models/m:predict', manyRows(), { 'x-api-key': 'k', 'x-request-id': 'mine' });
  const [first, second] = [await send(), await send()];
  expect(first.json.predictions.at(-1)).toEqual([2 * (MANY - 1)]);
  expect(second.text).toBe(first.text);
  expect([first.headers['x-tensorgate-cache'], second.headers['x-tensorgate-cache']]).toEqual(['miss', 'hit']);
  const rows = fake.posts().map(({ json }) => json.inputs[0].shape[0]);
  expect(Math.max(...rows)).toBe(MANY / 2 + 1);
  expect((await send()).status).toBe(429);
  expect(await gateway.metric('tensorgate_requests_total', { model: 'm', code: 200 })).toBe(2);
  expect(await gateway.metric('tensorgate_batch_rows_sum')).toBe(rows.reduce((a, b) => a + b));
  expect(gateway.logs[0]).toMatchObject({ requestId: 'mine', model: 'm', status: 200, cache: 'miss' });
});

test("large and small requests share a model's queue, and a large one whose caller leaves is called off", async () => {
  const held = await startHeld();
  const gateway = await startModel(held.backend, { maxQueue: 1 });
  const leaving = new AbortController();
  const init = { method: 'POST', body: JSON.stringify(manyRows()), signal: leaving.signal };
  const gone = fetch(`${gateway.url}/v1/models/m:predict`, init).catch(() => undefined);
  await until(() => held.posts().length === 1);
  expect((await gateway.post('/v2/models/m/infer', rowsRequest([[1]]))).status).toBe(503);
  expect((await gateway.post('/v1/models/m:predict', manyRows())).status).toBe(503);
  leaving.abort();
  await gone;
  await until(() => held.posts()[0].socket.destroyed);
  await until(async () => (await gateway.metric('tensorgate_requests_in_flight')) === 0);
});

test("a large request's errors keep their form and their position", async () => {
  const gateway = await startModel(onnx('double'));
  const instances = Array.from({ length: MANY }, (_, at) => [1, 2, 3, at === 777 ? 'x' : 4]);
  const { status, json } = await gateway.post('/mlflow/m/invocations', { instances });
  expect([status, json.error_code, json.message]).toEqual([400, 'BAD_REQUEST', expect.stringContaining('[777][3]')]);
  expect(await gateway.metric('tensorgate_requests_total', { protocol: 'mlflow', code: 400 })).toBe(1);
});

test('the thread follows a reload, and sees the files that the main thread saw', async () => {
  const labels = join(scratch(), 'labels.txt');
  const { backend } = await startV2(({ inputs: [x] }) => ({ outputs: [tensor('y', 'FP32', [1, 2], [x.data[0], 5])] }));
  const gateway = await startModel(backend);
  const send = async () => (await gateway.post('/json/m', { x: Array(2 * MANY).fill(1) })).text;
  expect(await send()).toContain('[1.0,5.0]');
  writeFileSync(labels, 'cat\ndog\n');
  await gateway.reload({ backends: { b: backend }, models: { m: { backend: 'b', labels, topK: 1 } } });
  rmSync(labels);
  expect(await send()).toContain('dog');
});

test('a large answer to a small request is written off the main thread, after one call', async () => {
  const values = Array.from({ length: MANY }, (_, at) => at);
  const fake = await startV2(() => ({ outputs: [tensor('y', 'INT32', [1, MANY], values)] }));
  const gateway = await startModel(fake.backend);
  const threads = watchThreads();
  const { json, headers } = await gateway.post('/mlflow/m/invocations', { inputs: [[1]] });
  expect(json).toEqual({ predictions: [values] });
  expect([fake.posts().length, threads.length]).toEqual([1, 1]);
  expect(headers['server-timing']).toContain('backend');
});

test('large gRPC messages are answered, and keep their turn in a sequence', async () => {
  const fake = await startV2Grpc(({ inputs: [x] }) => doubling({ inputs: [tensor('x', 'FP32', [1], [x.data[0]])] }));
  const { grpc, metric } = await startGrpcModel(fake.backend);
  const sized = (first, length, rest = {}) => ({
    ...inferRequest([tensor('x', 'FP32', [length], Array(length).fill(first))]),
    ...rest,
  });
  expect(inferTensors((await grpc.call('ModelInfer', sized(21, 700_000))).reply)[0].data).toEqual([42]);
  expect(await metric('tensorgate_requests_total', { protocol: 'v2-grpc', code: 200 })).toBe(1);

  const stream = grpc.stream('ModelStreamInfer');
  const parameters = { sequence_id: { int64_param: 7 } };
  for (const [at, length] of [1, 700_000, 1].entries()) stream.write(sized(at, length, { parameters }));
  await stream.end().done;
  expect(stream.replies.map(({ infer_response }) => inferTensors(infer_response)[0].data[0])).toEqual([0, 2, 4]);
  expect(
    fake
      .inferences()
      .slice(1)
      .map(({ request }) => inferTensors(request)[0].data[0]),
  ).toEqual([0, 1, 2]);
});

test('a large request is compared with its shadow, and falls back', async () => {
  const broken = await startV2(() => ({ status: 500, body: {} }));
  const gateway = await startGateway({
    backends: { b: (await startV2()).backend, broken: broken.backend },
    models: { m: { backend: 'broken', fallback: 'spare', shadow: { model: 'spare' } }, spare: { backend: 'b' } },
  });
  expect((await gateway.post('/v1/models/m:predict', manyRows())).headers['x-tensorgate-model']).toBe('spare');
  await until(async () => (await gateway.metric('tensorgate_shadow_comparisons_total', { result: 'agree' })) === 1);
});
