import { deflateSync, gzipSync } from 'node:zlib';
import sharp from 'sharp';
import { expect, onTestFinished, test, vi } from 'vitest';
import { deferred } from '../../src/core/concurrency.js';
import { Account } from '../../src/core/memory/budget.js';
import { Collector } from '../../src/core/memory/intake.js';
import { bareGrpc, grpcFrame, gzipOf, MiB, npzOf, tftensorOf } from '../support/bombs.js';
import { startGateway, startModel } from '../support/gateway.js';
import { inferRequest, startGrpcModel, startV2Grpc } from '../support/grpc.js';
import { startServer } from '../support/server.js';
import { rowsRequest, startV2, tensor } from '../support/v2.js';
import { openSocket, post, postHead } from './held.js';
import { onnx, until } from './processes.js';

const JSON_TYPE = { 'content-type': 'application/json' };

/** `small` doubles, and `m` has a backend that answers with `reply`, or holds its calls. */
async function start({ reply = undefined, model = {}, server = {}, ...rest } = {}) {
  const held = deferred();
  const backend = await startServer((request) => (request.method === 'POST' ? (reply ?? held.promise) : undefined));
  const gateway = await startGateway({
    server: { maxMemory: '128MiB', grpcPort: 0, drainTimeout: '10ms', ...server },
    backends: { small: (await startV2()).backend, b: { type: 'v2', url: backend.url } },
    models: { small: { backend: 'small' }, m: { backend: 'b', ...model } },
    ...rest,
  });
  const { budget } = gateway.server.runtime.env;
  const grpc = bareGrpc(gateway.grpcPort);
  onTestFinished(grpc.close);
  const servesSmall = async () =>
    expect((await gateway.post('/v2/models/small/infer', rowsRequest([[1]]))).status).toBe(200);
  return { ...gateway, backend, budget, grpc, servesSmall, release: () => held.resolve({ status: 400 }) };
}

const named = (status) => expect.objectContaining({ status, text: expect.stringContaining('server.maxMemory') });

const png = await sharp({ create: { width: 1, height: 1, channels: 3, background: 'red' } })
  .png()
  .toBuffer();

test.for([
  ['a tftensor', '/seldon/m/predict', (size) => [tftensorOf(size), JSON_TYPE]],
  ['an npz', '/djl/m/predictions/m', (size) => [npzOf(size, 'UINT8'), { 'content-type': 'tensor/npz' }]],
  ['gzip', '/v2/models/m/infer', (size) => [gzipOf(size), { ...JSON_TYPE, 'content-encoding': 'gzip' }]],
])('small bodies of %s share the budget for what they expand to', async ([, path, make]) => {
  const gateway = await start({ server: { maxBodySize: '1GiB' } });
  expect(await gateway.post(path, ...make(200 * MiB))).toEqual(named(413));
  const request = make(4 * MiB);
  const replies = Array.from({ length: 30 }, () => gateway.post(path, ...request));
  expect(await Promise.race(replies)).toEqual(named(503));
  await gateway.servesSmall();
  await until(() => gateway.backend.posts().length > 0);
  gateway.release();
  await Promise.all(replies);
  await until(() => gateway.budget.parts[0] + gateway.budget.parts[1] === 0);
});

test.for([2, 4, 8])('of a burst that fills the budget with tensors of %d MiB, one gets through', async (megabytes) => {
  // All that are decoded wait for the signature, and then need more room at the same moment.
  const described = deferred();
  const outputs = [tensor('y', 'FP32', [1], [1])];
  const backend = await startServer(({ method }) => (method === 'POST' ? { body: { outputs } } : described.promise));
  const gateway = await startModel({ type: 'v2', url: backend.url }, {}, { server: { maxMemory: '128MiB' } });
  const replies = Array.from({ length: 60 }, () =>
    gateway.post('/seldon/m/predict', tftensorOf(megabytes * MiB), JSON_TYPE),
  );
  expect(await Promise.race(replies)).toEqual(named(503));
  described.resolve({ status: 404 });
  expect(new Set((await Promise.all(replies)).map(({ status }) => status))).toEqual(new Set([200, 503]));
});

test('tiny images pay for the tensors that they become', async () => {
  const inputs = [{ name: 'x', datatype: 'FP32', shape: [-1, 3, 512, 512] }];
  const gateway = await start({ model: { inputs } });
  const replies = Array.from({ length: 40 }, () =>
    gateway.post('/torchserve/m/predictions/m', png, { 'content-type': 'image/png' }),
  );
  expect(await Promise.race(replies)).toEqual(named(503));
  await gateway.servesSmall();
  gateway.release();
  await Promise.all(replies);
});

test('unfinished bodies share one budget on every port and transport, and a small one still gets through', async () => {
  const gateway = await start({ mounts: [{ port: 0, protocol: 'v2' }] });
  const [declared, sent] = [30 * MiB, Buffer.alloc(29 * MiB)];
  const upload = async (port) => {
    const client = await openSocket(port);
    client.socket.write(postHead('/v2/models/m/infer', `content-length: ${declared}`));
    client.socket.write(sent);
    return client;
  };
  const first = await upload(gateway.port);
  const second = gateway.grpc.call(grpcFrame(sent, { length: declared }), { end: false });
  await until(() => gateway.budget.used >= 2 * declared);
  expect(await gateway.metric('tensorgate_memory_used_bytes')).toBeGreaterThanOrEqual(2 * declared);

  const third = await upload(gateway.mountPorts[0]);
  await until(() => third.received().includes('server.maxMemory'));
  expect(third.received()).toMatch(/^HTTP\/1.1 503/);
  expect(await gateway.grpc.call(grpcFrame(sent, { length: declared }), { end: false }).status).toMatchObject({
    code: 14,
  });
  await gateway.servesSmall();

  first.socket.destroy();
  second.stream.close(8);
  await until(() => gateway.budget.used === 0);
});

test('a gRPC message is inflated within the limits, and not at all without a key', async () => {
  const bomb = grpcFrame(gzipSync(Buffer.alloc(100 * MiB)), { compressed: true });
  const { grpc } = await start({ auth: { keys: [{ key: 'k' }] }, server: { maxBodySize: '1GiB' } });
  const send = (headers, path) => grpc.call(bomb, { path, headers: { 'grpc-encoding': 'gzip', ...headers } }).status;
  expect(await send({})).toMatchObject({ code: 16 });
  expect(await send({ 'x-api-key': 'k' })).toEqual({ code: 8, details: expect.stringContaining('server.maxMemory') });
  for (const open of [
    '/grpc.health.v1.Health/Check',
    '/grpc.health.v1.Health/Watch',
    '/inference.GRPCInferenceService/ServerLive',
  ]) {
    expect(await send({}, open)).toEqual({ code: 8, details: expect.stringContaining('65536 bytes') });
  }
});

test("a backend's compressed reply is inflated no further once its caller has gone", async () => {
  const body = deflateSync(Buffer.alloc(12 * MiB, ' '));
  const gateway = await start({ reply: { headers: { 'content-encoding': 'deflate' }, body } });
  const caller = new AbortController();
  const { add } = Collector.prototype;
  let inflated = 0;
  const spy = vi.spyOn(Collector.prototype, 'add').mockImplementation(function (piece) {
    if (piece[0] === 0x20 && ++inflated === 1) caller.abort();
    add.call(this, piece);
  });
  onTestFinished(() => spy.mockRestore());
  const dropped = vi.spyOn(Collector.prototype, 'drop');
  onTestFinished(() => dropped.mockRestore());
  const init = { method: 'POST', body: JSON.stringify(rowsRequest([[1]])), signal: caller.signal };
  expect((await gateway.server.app.fetch(new Request('http://gateway/v2/models/m/infer', init))).status).toBe(499);
  dropped.mockClear();
  await until(() => dropped.mock.calls.length > 0);
  expect(inflated).toBe(1);
});

test('a rate limit is charged before the upload', async () => {
  const gateway = await start({ auth: { keys: [{ key: 'k', rateLimit: { perSecond: 0.001, burst: 1 } }] } });
  const headers = { 'x-api-key': 'k' };
  await gateway.post('/v2/models/small/infer', rowsRequest([[1]]), headers);
  const { socket, received } = await openSocket(gateway.port);
  socket.write(postHead('/v2/models/m/infer', 'x-api-key: k\r\ncontent-length: 1000000'));
  await until(() => received().startsWith('HTTP/1.1 429'));
  expect(await gateway.grpc.call(Buffer.alloc(0), { headers, end: false }).status).toMatchObject({ code: 8 });
});

test('a body in chunks of one byte costs no more than twice its size', async () => {
  const gateway = await start();
  const { socket, received } = await openSocket(gateway.port);
  const body = JSON.stringify(rowsRequest([[21]])).padEnd(50_000);
  socket.write(
    postHead('/v2/models/small/infer', 'transfer-encoding: chunked') +
      [...body].map((char) => `1\r\n${char}\r\n`).join(''),
  );
  await until(() => gateway.budget.used >= body.length);
  expect(gateway.budget.used).toBeLessThanOrEqual(2 * body.length);
  socket.write('0\r\n\r\n');
  await until(() => received().includes('[42]'));
});

test('replies that nobody reads are paid for until their connections end', async () => {
  const body = Buffer.alloc(14 * MiB, ' ');
  const gateway = await start({ reply: { headers: { 'content-length': body.length }, body } });
  const request = post('/v2/models/m/infer', JSON.stringify(rowsRequest([[1]])));
  const readers = [];
  for (let count = 1; count <= 2; count++) {
    readers.push((await openSocket(gateway.port)).socket.pause());
    // The second of each pair waits behind the first.
    readers.at(-1).write(request + request);
    await until(async () => (await gateway.metric('tensorgate_requests_total', { code: 200 })) === 2 * count);
  }
  expect(await gateway.post('/v2/models/m/infer', rowsRequest([[1]]))).toEqual(named(503));
  await gateway.servesSmall();
  for (const reader of readers) reader.destroy();
  await until(() => gateway.budget.used === 0);
  expect((await gateway.post('/v2/models/m/infer', rowsRequest([[1]]))).status).toBe(200);
});

test.for([
  ['JSON', '/v1/models/m:predict', 'application/json', `{"instances":[${'{},'.repeat(1e6)}{}]}`],
  ['JSON Lines', '/sagemaker/m/invocations', 'application/jsonlines', '[""]\n'.repeat(1e6)],
  ['CSV', '/mlflow/m/invocations', 'text/csv', `a,b\n${'x,y\n'.repeat(1e6)}`],
])('%s that decodes to more than the budget is a 413', async ([, path, type, body]) => {
  const gateway = await start();
  expect(await gateway.post(path, body, { 'content-type': type })).toEqual(named(413));
  await gateway.servesSmall();
});

const blob = (bytes, id = '') => ({
  ...inferRequest([tensor('x', 'UINT8', [bytes], [])], { id }),
  raw_input_contents: [Buffer.alloc(bytes)],
});

async function startEcho() {
  const options = { 'grpc.max_receive_message_length': -1 };
  const ModelInfer = ({ inputs, raw_input_contents }) => ({ outputs: inputs, raw_output_contents: raw_input_contents });
  const fake = await startV2Grpc(undefined, { options, handlers: { ModelInfer } });
  return startGrpcModel(fake.backend, {}, { server: { maxMemory: '128MiB' } });
}

test('a request that is alone is served or told that it never will be, and leaves nothing on the gauge', async () => {
  const { grpc, metric } = await startEcho();
  const codes = [];
  for (const megabytes of [8, 24, 32, 40, 60]) codes.push((await grpc.call('ModelInfer', blob(megabytes * MiB))).code);
  expect([codes[0], codes.at(-1), codes.filter((code) => code !== 0 && code !== 8)]).toEqual([0, 8, []]);
  await until(async () => (await metric('tensorgate_memory_used_bytes')) === 0);
});

test('a large request that is served once is served every time, and so is one of each burst of them', async () => {
  const { grpc } = await startEcho();
  const codesOf = (count) =>
    Promise.all(Array.from({ length: count }, async () => (await grpc.call('ModelInfer', blob(16 * MiB))).code));
  const bursts = [];
  for (const count of [1, 1, 1, 1, 2, 2, 6, 6]) bursts.push(await codesOf(count));
  expect(bursts.filter((codes) => !codes.includes(0) || codes.includes(8))).toEqual([]);
});

test('a stream of large messages is slowed down, and not refused', async () => {
  const stream = (await startEcho()).grpc.stream('ModelStreamInfer');
  const ids = Array.from({ length: 40 }, (_, at) => `${at}`);
  for (const id of ids) stream.write(blob(4 * MiB, id));
  expect((await stream.end().done).code).toBe(0);
  expect(stream.replies.map(({ error_message, infer_response }) => error_message || infer_response.id)).toEqual(ids);
});

test('a message of a stream for which there is no room fails alone', async () => {
  const { grpc, server } = await startEcho();
  const others = new Account(server.runtime.env.budget);
  others.take(63 * MiB);
  const stream = grpc.stream('ModelStreamInfer');
  for (const bytes of [10, 4 * MiB, 10]) stream.write(blob(bytes));
  expect((await stream.end().done).code).toBe(0);
  expect(stream.replies.map(({ error_message }) => error_message.includes('server.maxMemory'))).toEqual([
    false,
    true,
    false,
  ]);
});

test("a local model's output that could never fit is refused where it was made", async () => {
  const gateway = await startModel({ ...onnx('double'), isolation: 'process' }, {}, { server: { maxMemory: '1MiB' } });
  const { budget } = gateway.server.runtime.env;
  Object.defineProperty(budget, 'mostInTransit', { value: 16 });
  expect((await gateway.post('/v2/models/m/infer', rowsRequest([[1, 2, 3, 4]]))).status).toBe(200);
  expect(
    await gateway.post(
      '/v2/models/m/infer',
      rowsRequest([
        [1, 2, 3, 4],
        [5, 6, 7, 8],
      ]),
    ),
  ).toEqual(named(413));
});
