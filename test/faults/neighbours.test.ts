import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parseConfig } from '../../src/config/parse.js';
import { deferred } from '../../src/core/concurrency.js';
import { createGateway } from '../../src/index.js';
import { GatewayServer } from '../../src/server/gateway.js';
import { startBatched } from '../support/batching.js';
import { ROOT, startGateway, startModel } from '../support/gateway.js';
import { inferRequest, startGrpcModel, startV2Grpc } from '../support/grpc.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2, tensor } from '../support/v2.js';
import { openSocket, post, startHeld } from './held.js';
import { until } from './processes.js';

// One caller, model or replica, and what it may not do to the others.

const INFER = '/v2/models/m/infer';
const vouched = { metadata: DOUBLING_METADATA, config: { max_batch_size: 256 } };
const oneRowEach = (count) => Array.from({ length: count }, (_, at) => rowsRequest([[at + 1]]));

test.for([404, 429, 503, 504, 401, 'a dropped connection'])('a row that causes %s fails alone', async (fault) => {
  const model = (request, { socket }) => {
    if (!request.inputs[0].data.includes(1)) return doubling(request);
    if (typeof fault === 'number') return { status: fault, body: { error: 'no' } };
    socket.destroy();
  };
  const { together } = await startBatched(model, vouched);
  const { replies, calls } = await together(oneRowEach(32));
  expect(replies.map(({ status }) => status === 200)).toEqual([false, ...Array(31).fill(true)]);
  expect(calls.length).toBeLessThan(12);
});

test.for([413, 429, 500])(
  'a backend that gives %i for large calls teaches the batcher a smaller size',
  async (status) => {
    const model = (request) =>
      request.inputs[0].shape[0] > 5 ? { status, body: { error: 'out of memory' } } : doubling(request);
    const { together } = await startBatched(model, vouched);
    expect((await together(oneRowEach(32))).replies.every((reply) => reply.status === 200)).toBe(true);
    const { replies, calls } = await together(oneRowEach(32));
    expect(replies.every((reply) => reply.status === 200)).toBe(true);
    const sizes = calls.map(({ inputs }) => inputs[0].shape[0]);
    expect(sizes.filter((rows) => rows > 5).length).toBeLessThan(2);
    expect(Math.max(...sizes)).toBeGreaterThan(2);
  },
);

test.for([
  ['while batching is paused', 1, () => ({ outputs: [tensor('y', 'FP32', [3], [1, 2, 3])] })],
  [
    'during bisection',
    2,
    (request) => (request.inputs[0].data.some((x) => x % 3 === 0) ? { status: 400, body: {} } : doubling(request)),
  ],
])('maxInFlight holds %s', async ([, maxInFlight, answer]) => {
  let [running, most] = [0, 0];
  const { backend } = await startV2(async (request) => {
    most = Math.max(most, ++running);
    await new Promise((resolve) => setTimeout(resolve, 2));
    running--;
    return answer(request);
  });
  const gateway = await startModel(backend, { batching: { maxInFlight } });
  for (let round = 0; round < 2; round++) await Promise.all(oneRowEach(50).map((body) => gateway.post(INFER, body)));
  expect(most).toBe(maxInFlight);
});

test("a caller who joins a cached call in flight does not inherit the first one's deadline", async () => {
  const gate = deferred();
  const fake = await startV2Grpc((request) => gate.promise.then(() => doubling(request)));
  const { grpc, metric } = await startGrpcModel(fake.backend, { cache: true });
  const request = inferRequest([tensor('x', 'FP32', [1], [4])]);
  const hurried = grpc.call('ModelInfer', request, { timeoutMs: 1_500 });
  await until(() => fake.inferences().length === 1);
  const patient = grpc.call('ModelInfer', request);
  await until(async () => (await metric('tensorgate_cache_requests_total', { result: 'shared' })) === 1);
  expect((await hurried).code).toBe(4);
  gate.resolve();
  expect([(await patient).code, fake.inferences().length]).toEqual([0, 1]);
});

/** A V2 server that has only these models. As Triton does, it calls itself unready for the sake of any other. */
function startHolding(models, missing) {
  return startServer((request) => {
    if (request.path === '/v2/health/ready') return { status: models.length === 2 ? 200 : 400 };
    if (!models.includes(request.path.split('/')[3])) return { status: missing, body: { error: 'unknown model' } };
    return { body: request.method === 'POST' ? doubling(request.json) : {} };
  });
}

test.for([404, 400])(
  'a replica that lacks a model and says %i loses no call of it, and keeps those of others',
  async (missing) => {
    const replicas = [await startHolding(['other'], missing), await startHolding(['other', 'm'], missing)];
    const gateway = await startGateway({
      backends: { b: { type: 'v2', url: replicas.map(({ url }) => url), healthInterval: '20ms' } },
      models: { m: { backend: 'b' }, other: { backend: 'b' } },
    });
    const callsOf = (name) => replicas[0].posts().filter(({ path }) => path.includes(`/${name}/`)).length;
    for (let call = 0; call < 100; call++) expect((await gateway.post(INFER, rowsRequest([[1]]))).status).toBe(200);
    expect(callsOf('m')).toBeLessThan(3);
    await until(
      async () =>
        (await gateway.post('/v2/models/other/infer', rowsRequest([[1]]))).status === 200 && callsOf('other') > 30,
    );
    expect(await gateway.metric('tensorgate_replica_up')).toBe(2);
  },
);

test('one caller is spread over equal replicas', async () => {
  const replicas = [await startV2(), await startV2(), await startV2()];
  const gateway = await startModel({ type: 'v2', url: replicas.map(({ url }) => url) });
  for (let call = 0; call < 300; call++) await gateway.post(INFER, rowsRequest([[1]]));
  expect(Math.min(...replicas.map(({ posts }) => posts().length))).toBeGreaterThan(30);
});

test('a gRPC connection that goes silent is replaced', async () => {
  const fake = await startV2Grpc(doubling);
  const pairs = [];
  const relay = createServer((near) => {
    const far = connect(fake.port, '127.0.0.1');
    pairs.push([near, far]);
    near
      .on('error', () => {})
      .pipe(far.on('error', () => {}))
      .pipe(near);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of pairs.flat()) socket.destroy();
    relay.close();
  });
  const gateway = await startModel(
    { type: 'v2-grpc', url: `grpc://127.0.0.1:${relay.address().port}` },
    { timeout: '500ms' },
  );
  const status = async () => (await gateway.post(INFER, rowsRequest([[1]]))).status;
  expect(await status()).toBe(200);
  for (const socket of pairs[0]) socket.unpipe().pause();
  expect(await status()).toBe(504);
  await until(async () => (await status()) === 200);
  expect(pairs).toHaveLength(2);
});

test('a model that sheds every request is not ready', async () => {
  const held = await startHeld();
  const gateway = await startModel(held.backend, { maxQueue: 1 });
  const first = gateway.post(INFER, rowsRequest([[1]]));
  await until(() => held.posts().length === 1);
  expect((await gateway.get('/v2/models/m/ready')).status).toBe(503);
  held.release();
  await first;
  expect((await gateway.get('/v2/models/m/ready')).status).toBe(200);
});

test('a gateway is not ready until its gRPC port is open too', async () => {
  const config = {
    server: { port: 0, grpcPort: 0 },
    backends: { b: (await startV2()).backend },
    models: { m: { backend: 'b' } },
  };
  const server = await GatewayServer.open(parseConfig(config, ROOT));
  onTestFinished(() => server.close());
  const listening = server.listen();
  expect((await server.app.request('/v2/health/ready')).status).toBe(503);
  await listening;
  expect((await server.app.request('/v2/health/ready')).status).toBe(200);
});

test('a client that half-closes after its request gets its reply, however late', async () => {
  const held = await startHeld();
  const gateway = await startModel(held.backend);
  const { socket, closed, received } = await openSocket(gateway.port);
  socket.end(post(INFER, JSON.stringify(rowsRequest([[21]]))));
  await until(() => received().length >= 3);
  held.release();
  expect(await closed).toMatch(/^HTTP\/1\.1 200 OK\r\n.*\[42\]/s);
});

test('an abort of gateway.fetch rejects as fetch does, and stops the work', async () => {
  const held = await startHeld();
  const gateway = await createGateway({ backends: { b: held.backend }, models: { m: { backend: 'b' } } });
  onTestFinished(gateway.close);
  const send = (signal, body = JSON.stringify(rowsRequest([[1]]))) =>
    gateway.fetch(INFER, { method: 'POST', body, signal, duplex: 'half' });
  await expect(send(AbortSignal.abort())).rejects.toMatchObject({ name: 'AbortError' });
  await expect(send(AbortSignal.timeout(20), new ReadableStream())).rejects.toMatchObject({ name: 'TimeoutError' });
  const leaving = new AbortController();
  const reply = send(leaving.signal);
  await vi.waitUntil(() => held.posts().length === 1);
  leaving.abort();
  await expect(reply).rejects.toMatchObject({ name: 'AbortError' });
  await until(() => held.posts()[0].socket.destroyed);
});

test.for(['/ui', '/metrics', '/openapi'])(
  'a mount at %s answers, beside the pages that it does not cover',
  async (path) => {
    const gateway = await startModel(
      (await startV2()).backend,
      {},
      { mounts: [{ path, protocol: 'mlflow', model: 'm' }] },
    );
    expect((await gateway.post(`${path}/invocations`, { inputs: [[2]] })).json).toEqual({ predictions: [[4]] });
    for (const page of [`${path}/ping`, '/ui', '/metrics', '/openapi.json'])
      expect((await gateway.get(page)).status).toBe(200);
  },
);
