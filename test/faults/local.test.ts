import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { tensor } from '../support/v2.js';
import { onnx, spawnGateway, until } from './processes.js';

const infer = (gateway, ...inputs) => gateway.post('/v2/models/m/infer', { inputs });
const loop = (gateway, turns) => infer(gateway, tensor('turns', 'INT64', [], [turns]));
const divide = (gateway, a, b) => infer(gateway, tensor('a', 'INT32', [1], [a]), tensor('b', 'INT32', [1], [b]));
const isReady = async (gateway) => (await gateway.get('/v2/models/m/ready')).status === 200;
const FOR_EVER = 2 ** 50;

const spawnModel = (backend, model) =>
  spawnGateway({ backends: { b: backend }, models: { m: { backend: 'b', ...model } } });

test('a run that never ends makes its model unready, and does not hold up an exit', async () => {
  const gateway = await spawnModel(onnx('endless'), { timeout: '500ms' });
  expect((await loop(gateway, FOR_EVER)).status).toBe(504);
  await gateway.logged('a run has outlasted');
  expect([await isReady(gateway), (await gateway.get('/v2/health/live')).status]).toEqual([false, 200]);
  gateway.signal('SIGTERM');
  expect(await gateway.ended).toBe('SIGKILL');
  expect(gateway.logs('stopped')).toHaveLength(1);
});

test('in a process of its own, such a run costs only itself', async () => {
  const gateway = await startModel({ ...onnx('endless'), isolation: 'process' }, { timeout: '6s' });
  const stuck = loop(gateway, FOR_EVER);
  await until(async () => (await gateway.metric('tensorgate_requests_in_flight')) === 1);
  expect((await loop(gateway, 0)).json.outputs[0].data).toEqual([1]);
  expect((await stuck).status).toBe(504);
  await until(() => gateway.logs.some(({ msg }) => msg.includes('its process is killed')));
  expect([await isReady(gateway), (await loop(gateway, 0)).status]).toEqual([true, 200]);
});

// Only x86 traps on this division, and not in a vector of four.
test.runIf(process.arch === 'x64')('and so does a run that crashes, even in a batch', async () => {
  const gateway = await startModel(
    { ...onnx('divide'), isolation: 'process' },
    { batching: { maxInFlight: 1, maxRows: 3 } },
  );
  const replies = await Promise.all([8, 10, -(2 ** 31), 12, 14].map((a) => divide(gateway, a, -1)));
  expect(replies.map(({ json }) => json.outputs?.[0].data[0] ?? json.error)).toEqual([
    -8,
    -10,
    "the model's process died in this run (SIGFPE)",
    -12,
    -14,
  ]);
  await until(() => isReady(gateway));
});

test.for(['SIGTERM', 'SIGKILL'])(
  "a model's process ends with a gateway that gets %s, whatever it is running",
  async (signal) => {
    const gateway = await spawnModel({ ...onnx('endless'), isolation: 'process' }, { timeout: '1h' });
    const { pid } = gateway.child;
    expect(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')).not.toBe('');
    const leaving = new AbortController();
    const body = JSON.stringify({ inputs: [tensor('turns', 'INT64', [], [FOR_EVER])] });
    fetch(`${gateway.url}/v2/models/m/infer`, { method: 'POST', body, signal: leaving.signal }).catch(() => {});
    await until(async () => (await gateway.metric('tensorgate_requests_in_flight')) === 1);
    leaving.abort();
    gateway.signal(signal);
    // The model's process shares the gateway's stderr, which closes when both are gone.
    expect(await gateway.ended).toBe(signal === 'SIGTERM' ? 0 : signal);
  },
);

test('instances run side by side', async () => {
  const gateway = await spawnModel({ ...onnx('endless'), instances: 2 }, { timeout: '1h' });
  loop(gateway, FOR_EVER).catch(() => {});
  await until(async () => (await gateway.metric('tensorgate_requests_in_flight')) === 1);
  for (let call = 0; call < 5; call++) expect((await loop(gateway, 0)).status).toBe(200);
  gateway.signal('SIGKILL');
});
