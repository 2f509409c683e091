import { expect, test } from 'vitest';
import { crowdGate } from '../support/batching.js';
import {
  eventually,
  failing,
  inferRequest,
  inferTensors,
  startGrpcModel,
  startV2Grpc,
  status,
} from '../support/grpc.js';
import { DOUBLING_METADATA, doubling, tensor } from '../support/v2.js';

const message = (value, rest = {}) => inferRequest([tensor('x', 'FP32', [1, 1], [value])], { id: `${value}`, ...rest });
const numberIn = ({ inputs }) => inputs[0].data[0];
const answers = ({ replies }) =>
  replies.map(({ error_message, infer_response }) => error_message || inferTensors(infer_response)[0].data[0]);

/** A gateway whose backend holds each call until `release` is given its value, or nothing for all from then on. */
async function startHeld(rest = {}) {
  const held = new Map();
  let holding = true;
  const fake = await startV2Grpc(async (request) => {
    if (holding) await new Promise((resolve) => held.set(numberIn(request), resolve));
    return doubling(request);
  });
  const release = (value = undefined) => {
    holding &&= value !== undefined;
    for (const [key, resolve] of held) if ((value ?? key) === key) resolve();
  };
  const arrived = () => [...held.keys()].sort((a, b) => a - b);
  return { fake, release, arrived, ...(await startGrpcModel(fake.backend, {}, rest)) };
}

test('messages run side by side, and are answered in the order sent', async () => {
  const { grpc, release, arrived, metric } = await startHeld();
  const stream = grpc.stream('ModelStreamInfer');
  for (const value of [1, 2, 3]) stream.write(message(value));
  stream.end();
  await eventually(arrived).toEqual([1, 2, 3]);
  release(3);
  await eventually(() => metric('tensorgate_requests_total', { protocol: 'v2-grpc', code: 200 })).toBe(1);
  release();
  expect((await stream.done).code).toBe(status.OK);
  expect(answers(stream)).toEqual([2, 4, 6]);
  expect(stream.replies[0].infer_response).toMatchObject({
    id: '1',
    parameters: { triton_final_response: { bool_param: true } },
  });
});

test("a stream's messages share batches", async () => {
  const crowd = crowdGate();
  const fake = await startV2Grpc((request) => crowd.pass(doubling(request)), { metadata: DOUBLING_METADATA });
  const gateway = await startGrpcModel(fake.backend, { batching: { maxInFlight: 1 } });
  crowd.gather(gateway, 64);
  const stream = gateway.grpc.stream('ModelStreamInfer');
  const values = Array.from({ length: 200 }, (_, at) => at + 1);
  for (const value of values) stream.write(message(value));
  await stream.end().done;
  expect(answers(stream)).toEqual(values.map((value) => 2 * value));
  expect(fake.inferences().length).toBeLessThan(50);
});

const failsOnTwo = (request) =>
  numberIn(request) === 2 ? Promise.reject(failing(status.INVALID_ARGUMENT, 'not two')) : doubling(request);

test('a failure is an error message under its id, and the stream goes on', async () => {
  const stream = (await startGrpcModel((await startV2Grpc(failsOnTwo)).backend)).grpc.stream('ModelStreamInfer');
  for (const each of [message(2), message(1, { model_name: 'none' }), Buffer.from([0x0a, 0x7f]), message(3)]) {
    stream.write(each);
  }
  expect((await stream.end().done).code).toBe(status.OK);
  expect(answers(stream)).toEqual([
    'the backend says: not two',
    expect.stringContaining('no model "none"'),
    expect.stringContaining('not a valid ModelInferRequest'),
    6,
  ]);
  expect(stream.replies.map(({ infer_response }) => infer_response.id)).toEqual(['2', '1', '', '3']);
});

test('with triton_grpc_error, a failure ends the stream after the answers before it', async () => {
  const { grpc } = await startGrpcModel((await startV2Grpc(failsOnTwo)).backend);
  const stream = grpc.stream('ModelStreamInfer', { headers: { triton_grpc_error: 'true' } });
  for (const value of [1, 2, 3]) stream.write(message(value));
  expect(await stream.done).toMatchObject({ code: status.INVALID_ARGUMENT, details: 'the backend says: not two' });
  expect(answers(stream)).toEqual([2]);
});

test('the messages of one sequence reach the backend one at a time, while other sequences go on', async () => {
  const { grpc, release, arrived } = await startHeld();
  const stream = grpc.stream('ModelStreamInfer');
  const inSequence = (id, value) => message(value, { parameters: { sequence_id: { int64_param: id } } });
  for (const each of [inSequence(7, 1), inSequence(7, 2), inSequence(7, 3), inSequence(8, 4)]) stream.write(each);
  await eventually(arrived).toEqual([1, 4]);
  release(1);
  await eventually(arrived).toEqual([1, 2, 4]);
  release();
  await stream.end().done;
  expect(answers(stream)).toEqual([2, 4, 6, 8]);
});

test.each([
  ['64 messages', {}, 64],
  ['maxBodySize bytes', { server: { maxBodySize: 100 } }, 4],
])('a stream is read no further than %s ahead of its answers', async (_, rest, limit) => {
  const { grpc, release, arrived } = await startHeld(rest);
  const stream = grpc.stream('ModelStreamInfer');
  for (let value = 1; value <= 100; value++) stream.write(message(value));
  await eventually(() => arrived().length).toBeGreaterThanOrEqual(limit);
  // A round trip on the same connection, behind all that was written.
  await grpc.call('ServerLive', {});
  expect(arrived().length).toBe(limit);
  release();
  await stream.end().done;
  expect(stream.replies.length).toBe(100);
});

test('cancelling a stream cancels its calls', async () => {
  const { grpc, fake, arrived, metric } = await startHeld();
  const stream = grpc.stream('ModelStreamInfer');
  for (const value of [1, 2]) stream.write(message(value));
  await eventually(arrived).toEqual([1, 2]);
  stream.cancel();
  await eventually(() => fake.inferences().map(({ abandoned }) => abandoned)).toEqual([true, true]);
  await eventually(() => metric('tensorgate_requests_total', { code: 499 })).toBe(2);
});

test('a drain answers the calls in flight, then ends every stream', async () => {
  const { grpc, release, arrived, server } = await startHeld({ server: { drainDelay: '1s', drainTimeout: '10m' } });
  const [busy, finished, idle] = [1, 2, 3].map(() => grpc.stream('ModelStreamInfer'));
  const watch = grpc.stream('Watch').end({ service: '' });
  busy.write(message(1));
  finished.end(message(2));
  const unary = grpc.call('ModelInfer', message(3));
  await eventually(arrived).toEqual([1, 2, 3]);

  const closed = server.close();
  const [ready, health] = await Promise.all([grpc.call('ServerReady'), grpc.call('Check')]);
  expect([ready.reply, health.reply]).toEqual([{ ready: false }, { status: 'NOT_SERVING' }]);
  expect(await idle.done).toMatchObject({
    code: status.UNAVAILABLE,
    details: expect.stringContaining('shutting down'),
  });
  expect((await watch.done).code).toBe(status.UNAVAILABLE);
  expect(watch.replies).toEqual([{ status: 'SERVING' }, { status: 'NOT_SERVING' }]);
  release();
  expect([(await busy.done).code, answers(busy)]).toEqual([status.UNAVAILABLE, [2]]);
  expect([(await finished.done).code, answers(finished)]).toEqual([status.OK, [4]]);
  expect((await unary).code).toBe(status.OK);
  await closed;
});

test('a drain cuts off what has not finished by drainTimeout', async () => {
  const { grpc, fake, arrived, server } = await startHeld({ server: { drainTimeout: '100ms' } });
  const call = grpc.call('ModelInfer', message(1));
  await eventually(arrived).toEqual([1]);
  await server.close();
  expect((await call).code).not.toBe(status.OK);
  await eventually(() => fake.inferences()[0].abandoned).toBe(true);
});
