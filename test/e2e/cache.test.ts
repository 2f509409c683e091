import { expect, test, vi } from 'vitest';
import { FakeClock } from '../support/clock.js';
import { startGateway, startModel } from '../support/gateway.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2 } from '../support/v2.js';

async function startCached(model = doubling, cache = true, rest = {}) {
  const fake = await startV2(model, { metadata: DOUBLING_METADATA });
  const gateway = await startModel(fake.backend, { cache }, rest);
  return {
    fake,
    gateway,
    infer: (body, path = 'm', headers = {}) => gateway.post(`/v2/models/${path}/infer`, body, headers),
  };
}

test('one entry serves every protocol, and each caller keeps its own id', async () => {
  const { fake, gateway, infer } = await startCached();
  const first = await infer(rowsRequest([[1, 2]], { id: 'first' }));
  const second = await infer(rowsRequest([[1, 2]]));
  const third = await gateway.post('/v1/models/m:predict', { instances: [[1, 2.0]] });
  expect([first, second, third].map(({ headers }) => headers['x-tensorgate-cache'])).toEqual(['miss', 'hit', 'hit']);
  expect([first.json.id, second.json.id]).toEqual(['first', undefined]);
  expect(third.json).toEqual({ predictions: [[2, 4]] });
  expect(fake.posts()).toHaveLength(1);
});

test('values, shape, version, parameters and outputs are all part of the key', async () => {
  const { fake, infer } = await startCached();
  const row = [[1, 2]];
  await infer(rowsRequest(row));
  await infer(rowsRequest([[1, 3]]));
  await infer(rowsRequest([[1], [2]]));
  await infer(rowsRequest(row), 'm/versions/2');
  await infer(rowsRequest(row, { parameters: { scale: 2 } }));
  await infer(rowsRequest(row, { outputs: [{ name: 'y' }] }));
  expect(fake.posts()).toHaveLength(6);
});

test("one key never gets another's cached answer", async () => {
  const { fake, infer } = await startCached(doubling, true, { auth: { keys: [{ key: 'one' }, { key: 'two' }] } });
  const states = [];
  for (const key of ['one', 'two', 'one']) {
    states.push((await infer(rowsRequest([[1]]), 'm', { 'x-api-key': key })).headers['x-tensorgate-cache']);
  }
  expect(states).toEqual(['miss', 'miss', 'hit']);
  expect(fake.posts()).toHaveLength(2);
});

test('identical calls in flight share one, which outlives the caller that started it', async () => {
  let release = () => {};
  const gate = new Promise((resolve) => {
    release = resolve;
  });
  const { fake, gateway, infer } = await startCached((request) => gate.then(() => doubling(request)));
  const leaver = new AbortController();
  const body = JSON.stringify(rowsRequest([[1]]));
  const left = fetch(`${gateway.url}/v2/models/m/infer`, { method: 'POST', body, signal: leaver.signal }).catch(
    () => {},
  );
  await vi.waitUntil(() => fake.posts().length === 1, 20_000);
  const others = [infer(body), infer(body)];
  await vi.waitUntil(
    async () => (await gateway.metric('tensorgate_cache_requests_total', { result: 'shared' })) === 2,
    20_000,
  );
  leaver.abort();
  await left;
  await vi.waitUntil(() => gateway.metric('tensorgate_requests_total', { code: 499 }), 20_000);
  release();
  expect((await Promise.all(others)).map(({ json }) => json.outputs[0].data)).toEqual([[2], [2]]);
  expect(fake.posts()).toHaveLength(1);
});

test('errors and stateful calls are not kept', async () => {
  let failures = 1;
  const { fake, infer } = await startCached((request) =>
    failures-- > 0 ? { status: 500, body: {} } : doubling(request),
  );
  expect([(await infer(rowsRequest([[1]]))).status, (await infer(rowsRequest([[1]]))).status]).toEqual([502, 200]);
  for (const _ of [1, 2]) await infer(rowsRequest([[1]], { parameters: { sequence_id: 1 } }));
  expect(fake.posts()).toHaveLength(4);
});

test('the byte bound pushes out the oldest entry', async () => {
  const { infer } = await startCached(doubling, { maxSize: '2.5KiB' });
  const states = [];
  for (const value of [1, 2, 3, 3, 2, 1])
    states.push((await infer(rowsRequest([[value]]))).headers['x-tensorgate-cache']);
  expect(states).toEqual(['miss', 'miss', 'miss', 'hit', 'hit', 'miss']);
});

test('an entry expires', async () => {
  const clock = new FakeClock();
  const fake = await startV2();
  const gateway = await startGateway(
    { backends: { b: fake.backend }, models: { m: { backend: 'b', cache: { ttl: '2s' } } } },
    { clock },
  );
  const states = [];
  for (const ms of [0, 1900, 200]) {
    await clock.advance(ms);
    states.push((await gateway.post('/v2/models/m/infer', rowsRequest([[1]]))).headers['x-tensorgate-cache']);
  }
  expect(states).toEqual(['miss', 'hit', 'miss']);
});
