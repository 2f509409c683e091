import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startGateway } from '../support/gateway.js';
import { doubling, rowsRequest, startV2 } from '../support/v2.js';
import { startHeld } from './held.js';
import { startLoad } from './load.js';
import { spawnGateway, until } from './processes.js';

const outcomeOf = (reply, value) =>
  reply.status === 200 && reply.json.outputs[0].data[0] === 2 * value
    ? 'right'
    : `${reply.status}, retry after ${reply.headers['retry-after']}`;
const SHED = '503, retry after 1';
const tally = (outcomes, wanted) => outcomes.filter((outcome) => outcome === wanted).length;

test('at ten times capacity every request gets its answer or a 503 with Retry-After, in a 64 MB heap', async () => {
  let [running, peak] = [0, 0];
  const server = await startV2(async (request) => {
    peak = Math.max(peak, ++running);
    await sleep(100);
    running--;
    return doubling(request);
  });
  const gateway = await spawnGateway(
    { backends: { b: server.backend }, models: { m: { backend: 'b', maxQueue: 16 } } },
    ['--max-old-space-size=64'],
  );
  const outcomes = [];
  const caller = async (value) => {
    const body = JSON.stringify(rowsRequest([[value]])).padEnd(50_000);
    while (outcomes.length < 1_600) outcomes.push(outcomeOf(await gateway.post('/v2/models/m/infer', body), value));
  };
  await Promise.all(Array.from({ length: 160 }, (_, value) => caller(value)));
  expect(new Set(outcomes)).toEqual(new Set(['right', SHED]));
  expect(peak).toBeLessThanOrEqual(16);
  expect(server.posts().length).toBe(tally(outcomes, 'right'));
  expect(await gateway.metric('tensorgate_requests_in_flight')).toBe(0);
});

test.for([
  ['maxQueue', { maxQueue: 10 }],
  ['maxQueueSize', { maxQueueSize: '100kB', batching: true }],
])('a model holds no more than its %s, and sheds the rest without waiting', async ([, limit]) => {
  const server = await startHeld();
  const gateway = await startGateway({ backends: { b: server.backend }, models: { m: { backend: 'b', ...limit } } });
  const outcomes = [];
  const calls = Array.from({ length: 100 }, async (_, value) => {
    const body = JSON.stringify(rowsRequest([[value]])).padEnd(10_000);
    outcomes.push(outcomeOf(await gateway.post('/v2/models/m/infer', body), value));
  });
  await until(() => outcomes.length === 90);
  expect(gateway.server.runtime.deployment.models.get('m').load).toEqual({ requests: 10, bytes: 100_000 });
  server.release();
  await Promise.all(calls);
  expect([tally(outcomes, SHED), tally(outcomes, 'right')]).toEqual([90, 10]);
});

test('a stuck model holds up neither probes nor another model on the same backend', async () => {
  const server = await startHeld((path) => path.includes('/stuck/'));
  const gateway = await startGateway({
    backends: { b: { ...server.backend, maxConnections: 8 } },
    models: { m: { backend: 'b' }, stuck: { backend: 'b', maxQueue: 20, timeout: '1h' } },
  });
  const infer = () => gateway.post('/v2/models/stuck/infer', rowsRequest([[1]]));
  const held = Array.from({ length: 20 }, infer);
  await until(async () => (await gateway.metric('tensorgate_requests_in_flight')) === 20);
  expect(outcomeOf(await infer(), 1)).toBe(SHED);

  const load = startLoad(gateway.url);
  await load.more(256);
  for (const path of ['health/live', 'health/ready', 'models/m/ready']) {
    expect((await gateway.get(`/v2/${path}`)).status).toBe(200);
  }
  await load.stop();
  expect(load.faults).toEqual([]);
  expect(server.posts().filter(({ path }) => path.includes('/stuck/'))).toHaveLength(8);
  server.release();
  for (const reply of await Promise.all(held)) expect(outcomeOf(reply, 1)).toBe('right');
});
