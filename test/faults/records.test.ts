import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { linesIn } from '../support/captures.js';
import { scratchFolder } from '../support/command.js';
import { startGateway, startModel } from '../support/gateway.js';
import { eventually } from '../support/grpc.js';
import { moduleBackend, spec, withModels } from '../support/modules.js';
import { startServer } from '../support/server.js';
import { rowsRequest, startV2 } from '../support/v2.js';

test('a disk that fails and a sink that hangs cost callers nothing, and are counted', async () => {
  const [blocker, sink] = [join(scratchFolder(), 'blocker'), await startServer(() => new Promise(() => {}))];
  const gateway = await startModel((await startV2()).backend, { capture: { path: blocker, url: sink.url } });
  writeFileSync(blocker, '');
  const ask = async () => expect((await gateway.post('/v2/models/m/infer', rowsRequest([[1]]))).status).toBe(200);
  for (let count = 0; count < 20; count++) await ask();
  await eventually(() => gateway.metric('tensorgate_records_dropped_total', { sink: 'files' })).toBe(20);
  expect(gateway.logs.filter(({ sink }) => sink === 'files')).toHaveLength(1);
  expect(sink.posts().length).toBeLessThan(20);
  rmSync(blocker);
  await ask();
  await eventually(() => gateway.metric('tensorgate_records_total', { sink: 'files' })).toBe(1);
  await ask();
  await eventually(() => gateway.metric('tensorgate_records_total', { sink: 'files' })).toBe(2);
  expect(gateway.logs.filter(({ sink }) => sink === 'files').map(({ msg }) => msg)).toEqual([
    'records are being dropped',
    'records are being kept again',
  ]);
  await sink.close();
});

test('every call is counted while the disk keeps failing, and captured again once it works', async () => {
  const path = join(scratchFolder(), 'blocker');
  const gateway = await startModel((await startV2()).backend, { capture: { path } });
  writeFileSync(path, '');
  const ask = () => gateway.post('/v2/models/m/infer', rowsRequest([[1]]));
  const dropped = () => gateway.metric('tensorgate_records_dropped_total', { sink: 'files', reason: 'failed' });
  for (let count = 1; count <= 5; count++) {
    await ask();
    await eventually(dropped).toBe(count);
  }
  rmSync(path);
  await eventually(() => ask().then(() => gateway.metric('tensorgate_records_total'))).toBeGreaterThan(0);
});

test('events that a stuck sink has no room for are counted, each once', async () => {
  const sink = await startServer(() => new Promise(() => {}));
  const { backend } = await startV2(() => ({ outputs: [{ name: 'y', datatype: 'FP32', shape: [1], data: [1] }] }));
  const gateway = await startModel(backend, { capture: { url: sink.url } });
  const body = { inputs: [{ name: 'x', datatype: 'BYTES', shape: [1], data: ['a'.repeat(2 ** 20)] }] };
  const dropped = () => gateway.metric('tensorgate_records_dropped_total', { reason: 'backlog' });
  // Four calls' events are under way, and those of 16 MiB wait, but for the last answer.
  for (let call = 0; call < 23; call++) await gateway.post('/v2/models/m/infer', body);
  await eventually(dropped).toBe(1 + 2 * 3);
  await sink.close();
});

test('a request for the second thread is captured, monitored and shadowed too', async () => {
  const path = scratchFolder();
  const echo = () =>
    moduleBackend([spec('x', 'BYTES')], [spec('y', 'INT32')], '({ x }) => ({ y: x.data.map(({ length }) => length) })');
  const models = { m: { capture: { path }, monitor: { model: 'other', rows: 100_000 }, shadow: { model: 'other' } } };
  const gateway = await startGateway(withModels({ m: echo(), other: echo() }, models));
  expect((await gateway.post('/v1/models/m:predict', { inputs: Array(100_000).fill('abc') })).status).toBe(200);
  await eventually(() => gateway.metric('tensorgate_records_total')).toBe(2);
  await eventually(async () => (await gateway.get('/ui/api/models/m/shadow')).json.agree).toBe(100_000);
  expect(await gateway.metric('tensorgate_monitor_value')).toBe(3);
  expect(linesIn(path)[0].identity).toMatch(/^sha256:/);
});
