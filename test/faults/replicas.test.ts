import { expect, test } from 'vitest';
import { FakeClock } from '../support/clock.js';
import { startGateway, startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { doubling, rowsRequest, startV2, v2Handler } from '../support/v2.js';
import { startHeld } from './held.js';
import { startLoad } from './load.js';
import { spawnGateway, spawnReplica, until } from './processes.js';

const INFER = '/v2/models/m/infer';
const ROW = rowsRequest([[1]]);
const both = (servers) => ({ type: 'v2', url: servers.map(({ url }) => url) });
const counts = (servers) => servers.map((server) => server.posts().length);

test('killing one of two replicas loses no request, and it is used again once it is back', async () => {
  const [doomed, other] = await Promise.all([spawnReplica(), spawnReplica()]);
  const gateway = await spawnGateway({
    backends: { b: { ...both([doomed, other]), replyHeaders: ['x-replica'], healthInterval: '200ms' } },
    models: { m: { backend: 'b' }, batched: { backend: 'b', batching: true } },
  });
  const load = startLoad(gateway.url, { modelOf: (caller) => (caller % 2 ? 'm' : 'batched') });
  const from = (replica) => (answer) => answer['x-replica'] === replica.pid;
  await Promise.all([load.more(50, from(doomed)), load.more(50, from(other))]);

  doomed.signal('SIGKILL');
  await gateway.logged('replica is ejected');
  await load.more(200);
  expect(await gateway.metric('tensorgate_retries_total')).toBeGreaterThan(0);
  expect(await gateway.metric('tensorgate_replica_up')).toBe(1);

  await load.more(20, from(await spawnReplica({ port: doomed.port })));
  await load.stop();
  expect(load.faults).toEqual([]);
  expect(await gateway.metric('tensorgate_requests_total')).toBe(load.answers.length);
});

test('each address of a name is a replica, and they follow the name', async () => {
  const first = await startV2(doubling, { host: '127.0.0.1' });
  const second = await startV2(doubling, { host: '127.0.0.2', port: first.port });
  let addresses = ['127.0.0.1'];
  const host = `localhost.:${first.port}`;
  const gateway = await startGateway(
    { backends: { b: { type: 'v2', url: `http://${host}`, healthInterval: '50ms' } }, models: { m: { backend: 'b' } } },
    { resolve: async () => addresses },
  );
  const load = startLoad(gateway.url, { clients: 8 });
  await load.more(16);
  expect(second.posts()).toEqual([]);

  addresses = ['127.0.0.1', '127.0.0.2'];
  await until(() => second.posts().length > 10);
  expect(second.posts()[0].headers.host).toBe(host);

  addresses = ['127.0.0.2'];
  await until(async () => !(await gateway.get('/metrics')).text.includes('replica="127.0.0.1'));
  await load.stop();
  const before = first.posts().length;
  for (let call = 0; call < 10; call++) expect((await gateway.post(INFER, ROW)).status).toBe(200);
  expect(first.posts().length).toBe(before);
  expect(load.faults).toEqual([]);
});

test('a sequence stays on one replica, and is not resent when that one dies', async () => {
  const servers = [await startV2(), await startV2()];
  const gateway = await startModel(both(servers));
  const step = (id) => gateway.post(INFER, rowsRequest([[id]], { parameters: { sequence_id: id } }));
  const ids = Array.from({ length: 40 }, (_, at) => at + 1);
  for (let turn = 0; turn < 3; turn++) await Promise.all(ids.map(step));
  const seen = servers.map((server) => [...new Set(server.posts().map(({ json }) => json.parameters.sequence_id))]);
  expect(seen.flat().sort((a, b) => a - b)).toEqual(ids);
  expect(counts(servers)).toEqual(seen.map(({ length }) => 3 * length));

  await servers[0].close();
  const before = servers[1].posts().length;
  expect([502, 503]).toContain((await step(seen[0][0])).status);
  expect(servers[1].posts().length).toBe(before);
  expect((await step(seen[1][0])).status).toBe(200);
});

test('bad input ejects no replica, whatever status it is given', async () => {
  const refuse = ({ inputs }) => ({ status: inputs[0].data[0], body: { error: 'bad input' } });
  const gateway = await startModel({ ...both([await startV2(refuse), await startV2(refuse)]), healthInterval: '1h' });
  for (const status of [400, 404, 413, 422, 500, 502, 503]) {
    for (let call = 0; call < 10; call++)
      expect((await gateway.post(INFER, rowsRequest([[status]]))).status).toBe(status);
  }
  expect(await gateway.metric('tensorgate_replica_up')).toBe(2);
  expect(gateway.logs.filter(({ msg }) => msg === 'replica is ejected')).toEqual([]);
});

test('retries stop at the budget: 256, then one for every five calls', async () => {
  const busy = () => ({ status: 503, body: { error: 'busy' } });
  const servers = [await startV2(busy), await startV2(busy)];
  const gateway = await startModel({ ...both(servers), healthInterval: '1h' });
  for (let wave = 0; wave < 10; wave++) {
    const replies = await Promise.all(Array.from({ length: 50 }, () => gateway.post(INFER, ROW)));
    expect(new Set(replies.map(({ status, headers }) => `${status} ${headers['retry-after']}`))).toEqual(
      new Set(['503 1']),
    );
  }
  const retries = await gateway.metric('tensorgate_retries_total');
  expect(retries).toBeGreaterThan(256);
  expect(retries).toBeLessThanOrEqual(256 + 500 / 5);
  expect(counts(servers)[0] + counts(servers)[1]).toBe(500 + retries);
});

test('with no replica up, callers get a 503 with Retry-After', async () => {
  const server = await startV2();
  const gateway = await startModel(server.backend);
  expect((await gateway.post(INFER, ROW)).status).toBe(200);
  await server.close();
  for (let call = 0; call < 3; call++) await gateway.post(INFER, ROW);
  expect(await gateway.post(INFER, ROW)).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
});

test('a kept-alive socket that closes as it is reused gets one more try on a new one', async () => {
  const used = new WeakSet();
  const answer = v2Handler();
  const server = await startServer((request) => {
    if (request.method === 'POST' && used.has(request.socket)) request.socket.destroy();
    if (request.method === 'POST') used.add(request.socket);
    return answer(request);
  });
  const gateway = await startModel({ type: 'v2', url: server.url, maxConnections: 1 });
  for (let call = 0; call < 6; call++) expect((await gateway.post(INFER, ROW)).json.outputs[0].data).toEqual([2]);
  expect(server.posts().length).toBeGreaterThan(6);
  expect(server.posts().length).toBeLessThanOrEqual(9);
});

test('the deadline answers 504, aborts the backend call, and drops the calls still queued', async () => {
  const server = await startHeld();
  const clock = new FakeClock();
  const models = { m: { backend: 'b', timeout: '2s' }, hasty: { backend: 'b', upstreamModel: 'm', timeout: '1s' } };
  const gateway = await startGateway({ backends: { b: { ...server.backend, maxConnections: 1 } }, models }, { clock });
  const running = gateway.post(INFER, ROW);
  await until(() => server.posts().length === 1);
  const queued = gateway.post('/v2/models/hasty/infer', ROW);
  await gateway.get('/v2/models/hasty');
  await until(async () => (await gateway.metric('tensorgate_requests_in_flight')) === 2);
  await clock.advance(2_000);
  expect([(await running).status, (await queued).status]).toEqual([504, 504]);
  await until(() => server.posts()[0].socket.destroyed);

  server.release();
  expect((await gateway.post(INFER, ROW)).status).toBe(200);
  expect(server.posts().length).toBe(2);
});

test('a caller that leaves aborts its backend call', async () => {
  const server = await startHeld();
  const gateway = await startModel(server.backend);
  const leave = new AbortController();
  const call = fetch(gateway.url + INFER, { method: 'POST', body: JSON.stringify(ROW), signal: leave.signal });
  await until(() => server.posts().length === 1);
  leave.abort();
  await expect(call).rejects.toThrow();
  await until(() => server.posts()[0].socket.destroyed);
  expect(await gateway.metric('tensorgate_requests_total', { code: 499 })).toBe(1);
});

test('a stand-in that has just died hides neither a live replica nor the first answer', async () => {
  const busy = await startV2(() => ({ status: 503, body: { error: 'busy' } }));
  const [dead, live] = [await startV2(), await startV2()];
  const gateways = [];
  for (const servers of [
    [busy, dead],
    [busy, dead, live],
  ]) {
    const gateway = await startModel({ ...both(servers), healthInterval: '1h' });
    await gateway.get('/v2/models/m');
    gateways.push(gateway);
  }
  await dead.close();
  const statuses = async (gateway) =>
    new Set(await Promise.all(Array.from({ length: 6 }, async () => (await gateway.post(INFER, ROW)).status)));
  expect(await statuses(gateways[0])).toEqual(new Set([503]));
  expect(await statuses(gateways[1])).toEqual(new Set([200]));
});

test('after a refused connection, a replica that is out of rotation is tried too', async () => {
  let hasModel = false;
  const model = v2Handler(doubling);
  const late = await startServer((request) => (hasModel ? model(request) : { status: 404, body: { error: 'none' } }));
  const doomed = await startV2();
  const gateway = await startModel({ ...both([late, doomed]), healthInterval: '1h' });
  for (let turn = 0; turn < 40; turn++) expect((await gateway.post(INFER, ROW)).status).toBe(200);
  hasModel = true;
  await doomed.close();
  expect((await gateway.post(INFER, ROW)).status).toBe(200);
});
