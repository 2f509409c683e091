import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { rowsRequest, startV2 } from '../support/v2.js';
import { openSocket, post, startHeld } from './held.js';
import { startLoad } from './load.js';
import { onnx, spawnGateway, spawnReplica, until } from './processes.js';

const INFER = '/v2/models/m/infer';
const ROW = rowsRequest([[1]]);

test.for([1, 2])('a drain loses no accepted request and exits 0 (workers: %i)', async (workers) => {
  const replica = await spawnReplica();
  const gateway = await spawnGateway({
    server: { workers },
    backends: { remote: { type: 'v2', url: replica.url }, local: onnx('slow') },
    models: { m: { backend: 'remote', batching: true }, slow: { backend: 'local', batching: true } },
  });
  // Only a refused connection shows that a request was never accepted.
  const excuse = ({ code }) => code === 'ECONNREFUSED';
  const load = startLoad(gateway.url, { modelOf: (caller) => (caller % 8 ? 'm' : 'slow'), excuse });
  await Promise.all([load.more(300), load.more(16, ({ model }) => model === 'slow')]);
  gateway.signal('SIGTERM');
  await load.ended;
  expect(load.faults).toEqual([]);
  expect(await gateway.ended).toBe(0);
});

test('during drainDelay it is unready but serves, and a second signal ends it at once', async () => {
  const server = await startV2();
  const gateway = await spawnGateway({
    server: { drainDelay: '1h' },
    backends: { b: server.backend },
    models: { m: { backend: 'b' } },
  });
  gateway.signal('SIGINT');
  await gateway.logged('draining');
  expect((await gateway.get('/v2/health/ready')).status).toBe(503);
  expect((await gateway.get('/v2/health/live')).status).toBe(200);
  expect((await gateway.post(INFER, ROW)).status).toBe(200);
  await sleep(100);
  gateway.signal('SIGINT');
  expect(await gateway.ended).toBe('SIGINT');
});

test('a drain cuts off what outlasts drainTimeout', async () => {
  const server = await startHeld();
  const gateway = await startModel(server.backend, { timeout: '1h' }, { server: { drainTimeout: '50ms' } });
  const call = gateway.post(INFER, ROW).catch(({ code }) => code);
  await until(() => server.posts().length === 1);
  await gateway.server.close();
  expect(await call).toBe('UND_ERR_SOCKET');
});

test('a drain closes idle connections, and waits for a large reply that is read late', async () => {
  const body = `"${'x'.repeat(32 * 2 ** 20)}"`;
  const server = await startV2(() => ({ body }));
  const gateway = await startModel(server.backend, {}, { server: { drainTimeout: '1h', headersTimeout: '1m' } });
  const [idle, reader] = [await openSocket(gateway.port), await openSocket(gateway.port)];
  reader.socket.pause().write(post(INFER, JSON.stringify(ROW)));
  await until(async () => (await gateway.metric('tensorgate_requests_total')) === 1);
  const closing = gateway.server.close();
  expect(await idle.closed).toBe('');
  reader.socket.resume();
  expect((await reader.closed).endsWith(body)).toBe(true);
  await closing;
});
