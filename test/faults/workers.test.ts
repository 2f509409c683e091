import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { client } from '../support/http.js';
import { rowsRequest, startV2 } from '../support/v2.js';
import { startLoad } from './load.js';
import { onnx, runServe, scratch, spawnGateway, until, writeConfig } from './processes.js';

/** Each call opens a connection, so the workers take turns. */
async function anew(gateway, call) {
  const http = client(gateway.url);
  return call(http).finally(http.close);
}

const workersIn = (gateway) => [...new Set(gateway.logs('request').map(({ pid }) => pid))];

test('two workers reload together, show one total, and a dead one is replaced on the last good config', async () => {
  const server = await startV2();
  const configOf = (name) => ({
    server: { workers: 2, watch: false },
    log: { access: true },
    backends: { b: server.backend },
    models: { m: { backend: 'b' }, [name]: { backend: 'b' } },
  });
  const gateway = await spawnGateway(configOf('old'));
  const load = startLoad(gateway.url);
  await load.more(128);
  writeConfig(gateway.file, configOf('new'));
  gateway.signal('SIGHUP');
  await gateway.logged('reloaded');
  await load.more(128);
  await load.stop();
  expect(load.faults).toEqual([]);
  const workers = workersIn(gateway);
  expect(workers).toHaveLength(2);
  const total = (name) => anew(gateway, (http) => http.metric(`tensorgate_${name}`));
  for (const _ of workers) expect(await total('requests_total')).toBe(load.answers.length);
  expect(await total('config_reloads_total')).toBe(1);

  writeConfig(gateway.file, 'not: [a config');
  process.kill(workers[0], 'SIGKILL');
  const { worker } = await gateway.logged('a worker was replaced');
  for (let call = 0; call < 6; call++) {
    expect((await anew(gateway, (http) => http.post('/v2/models/new/infer', rowsRequest([[1]])))).status).toBe(200);
  }
  await until(() => workersIn(gateway).includes(worker));
  expect(await total('requests_total')).toBe(load.answers.length + 6);
  expect(await total('request_duration_seconds_count')).toBe(load.answers.length + 6);
  expect(gateway.logs('listening')).toHaveLength(1);
  expect(gateway.stdout.filter((line) => line.includes(' is serving at '))).toHaveLength(1);

  // `ended` waits for every process that holds the pipes.
  gateway.signal('SIGKILL');
  expect(await gateway.ended).toBe('SIGKILL');
});

test('a worker that cannot start is tried at growing intervals while the other serves', async () => {
  const path = join(scratch(), 'm.onnx');
  copyFileSync(onnx('double').path, path);
  const gateway = await spawnGateway({
    server: { workers: 2, watch: false },
    log: { access: true },
    backends: { b: { ...onnx('double'), path } },
    models: { m: { backend: 'b' } },
  });
  const infer = () => anew(gateway, (http) => http.post('/v2/models/m/infer', rowsRequest([[1]])));
  await infer();
  const { pid } = await gateway.logged('request');
  writeFileSync(path, 'no model');
  gateway.signal('SIGHUP');
  expect((await gateway.logged('reload failed')).problems[0]).toMatch(/gateway.yaml:\d+:3 backends.b: cannot load/);

  process.kill(pid, 'SIGKILL');
  await gateway.logged('a worker cannot start', 2);
  expect(gateway.logs('a worker cannot start').slice(0, 2)).toMatchObject([{ afterMs: 100 }, { afterMs: 200 }]);
  expect((await infer()).status).toBe(200);
  gateway.signal('SIGTERM');
  expect(await gateway.ended).toBe(0);
});

test.for([1, 2])('a port in use is one line and exit 1 (workers: %i)', async (workers) => {
  const { port, backend } = await startV2();
  const gateway = runServe({ server: { port, workers }, backends: { b: backend }, models: { m: { backend: 'b' } } });
  expect(await gateway.ended).toBe(1);
  expect(gateway.stderr).toEqual([expect.stringContaining(`cannot listen on 127.0.0.1:${port}: the port is in use`)]);
});
