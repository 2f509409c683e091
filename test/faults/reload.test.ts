import { copyFileSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startGateway } from '../support/gateway.js';
import { rowsRequest, startV2 } from '../support/v2.js';
import { startHeld } from './held.js';
import { startLoad } from './load.js';
import { onnx, scratch, spawnGateway, spawnReplica, until, writeConfig } from './processes.js';

test('20 reloads lose no request, with ONNX models replaced in mid-inference', async () => {
  const replica = await spawnReplica({ delayMs: 150 });
  const dir = scratch();
  const path = join(dir, 'slow.onnx');
  const configOf = (turn) => {
    copyFileSync(onnx('slow').path, path);
    return {
      server: { watch: false },
      backends: {
        remote: { type: 'v2', url: replica.url, maxConnections: 100 + turn },
        local: { ...onnx('slow'), path },
      },
      models: { m: { backend: 'remote' }, slow: { backend: 'local', batching: { maxInFlight: 1 }, version: turn } },
    };
  };
  const gateway = await spawnGateway(configOf(0));
  const load = startLoad(gateway.url, { modelOf: (caller) => (caller % 32 ? 'm' : 'slow') });
  for (let turn = 1; turn <= 20; turn++) {
    await until(() => gateway.metric('tensorgate_requests_in_flight', { model: 'slow' }));
    writeConfig(gateway.file, configOf(turn));
    gateway.signal('SIGHUP');
    await gateway.logged('reloaded', turn);
  }
  await Promise.all([load.more(64), load.more(2, ({ model }) => model === 'slow')]);
  await load.stop();
  expect(load.faults).toEqual([]);
  expect((await gateway.get('/v2/models/slow')).json.versions).toEqual(['20']);
  expect(await gateway.metric('tensorgate_config_reloads_total', { result: 'ok' })).toBe(20);
  gateway.signal('SIGTERM');
  expect(await gateway.ended).toBe(0);
});

test('a bad config or model file changes nothing, and the log names file and line', async () => {
  const dir = scratch();
  copyFileSync(onnx('double').path, join(dir, 'm.onnx'));
  const text = (backend) =>
    `server: {port: 0, watch: false}\nbackends:\n  local: {type: onnx, path: m.onnx}\nmodels:\n  m: {backend: ${backend}}\n`;
  const file = writeConfig(join(dir, 'gateway.yaml'), text('local'));
  const gateway = await spawnGateway(file);
  const load = startLoad(gateway.url);

  writeConfig(file, text('locl'));
  gateway.signal('SIGHUP');
  expect((await gateway.logged('reload failed')).problems).toEqual([
    `${file}:5:16 models.m.backend: no backend "locl"; did you mean "local"?`,
  ]);

  writeConfig(file, text('local'));
  writeFileSync(join(dir, 'm.onnx'), readFileSync(onnx('double').path).subarray(0, 40));
  gateway.signal('SIGHUP');
  expect((await gateway.logged('reload failed', 2)).problems[0]).toContain(`${file}:3:3 backends.local: cannot load`);

  await load.more(128);
  await load.stop();
  expect(load.faults).toEqual([]);
  expect(await gateway.metric('tensorgate_config_reloads_total', { result: 'failed' })).toBe(2);
  expect(await gateway.metric('process_resident_memory_bytes')).toBeGreaterThan(0);
});

test("a ConfigMap's symlink swap and a new .onnx are served without a signal", async () => {
  const dir = scratch();
  const path = join(dir, 'm.onnx');
  copyFileSync(onnx('double').path, path);
  const publish = (version) => {
    mkdirSync(join(dir, version));
    const config = { backends: { b: { ...onnx('double'), path } }, models: { m: { backend: 'b', version } } };
    writeConfig(join(dir, version, 'gateway.yaml'), config);
    symlinkSync(version, join(dir, '..next'));
    renameSync(join(dir, '..next'), join(dir, '..data'));
  };
  publish('one');
  symlinkSync('..data/gateway.yaml', join(dir, 'gateway.yaml'));
  const gateway = await spawnGateway(join(dir, 'gateway.yaml'));

  publish('two');
  await gateway.logged('reloaded');
  expect((await gateway.get('/v2/models/m')).json).toMatchObject({ versions: ['two'], inputs: [{ shape: [-1, -1] }] });
  copyFileSync(onnx('fixed_batch').path, path);
  await gateway.logged('reloaded', 2);
  expect((await gateway.get('/v2/models/m')).json.inputs[0].shape).toEqual([4, 2]);
});

test('a reload keeps the queue limit of an unchanged model, and rebuilds one whose fallback changed', async () => {
  const [stuck, spare] = [await startHeld(), await startV2()];
  const configOf = (upstreamModel) => ({
    backends: { stuck: stuck.backend, spare: spare.backend },
    models: {
      m: { backend: 'stuck', maxQueue: 1 },
      front: { split: { m: 1 }, fallback: 'spare' },
      spare: { backend: 'spare', upstreamModel },
    },
  });
  const gateway = await startGateway(configOf('old'));
  const infer = (model) => gateway.post(`/v2/models/${model}/infer`, rowsRequest([[1]]));
  const first = infer('m');
  await until(() => stuck.posts().length === 1);
  await gateway.reload(configOf('new'));
  expect((await infer('m')).status).toBe(503);
  expect((await infer('front')).status).toBe(200);
  expect(spare.posts().map(({ path }) => path)).toEqual(['/v2/models/new/infer']);
  stuck.release();
  expect((await first).status).toBe(200);
});
