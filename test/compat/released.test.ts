import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { loadConfig } from '../../src/config/load.js';
import { entriesAt } from '../../src/config/paths.js';
import { GatewayServer } from '../../src/server/gateway.js';
import { Services } from '../../src/server/grpc/services.js';
import { run, tensorgate } from '../support/command.js';
import { openGateway, ROOT } from '../support/gateway.js';
import { makeCertificates } from '../support/tls.js';

// `surface.json` is what the release's own build answered. It is never regenerated: a new release gets a new folder.
const RELEASE = join(ROOT, 'test/compat/25a989d');
const surface = JSON.parse(readFileSync(join(RELEASE, 'surface.json'), 'utf8'));
const CONFIG = join(RELEASE, 'every-key.yaml');

async function startDemo() {
  const { backends, models } = parse(readFileSync(join(ROOT, 'config/gateway.yaml'), 'utf8'));
  backends.local.path = 'config/models/iris.onnx';
  models.iris.labels = 'config/models/iris.txt';
  const gateway = await openGateway({ backends, models });
  onTestFinished(gateway.close);
  return gateway;
}

test('the stored config uses every key of the release', () => {
  const config = parse(readFileSync(CONFIG, 'utf8'));
  const has = (value, [key, ...rest]) =>
    key === undefined || entriesAt(value, []).some(([name, child]) => [name, '*'].includes(key) && has(child, rest));
  expect(surface.keys.length).toBeGreaterThan(90);
  expect(surface.keys.filter((key) => !has(config, key.split('.')))).toEqual([]);
});

test('it opens, and each key means what it meant', async () => {
  const { ca, server: pair } = makeCertificates();
  const { settings } = loadConfig(CONFIG, { CA: ca, CERT: pair.cert, KEY: pair.key });
  const portable = [
    [ca, 'CA'],
    [pair.cert, 'CERT'],
    [pair.key, 'KEY'],
    [ROOT, ''],
  ].reduce((text, [path, name]) => text.replaceAll(path, name), JSON.stringify(settings));
  // One default has risen, to that of `maxConnections`, so that batching bounds a model no more than not batching does.
  const released = JSON.stringify(surface.settings).replace('"maxInFlight":64', '"maxInFlight":256');
  expect(JSON.parse(portable)).toMatchObject(JSON.parse(released));
  const server = await GatewayServer.open(settings);
  onTestFinished(() => server.close());
  expect(await server.listen()).toMatchObject({ url: expect.stringMatching(/^https/), grpcPort: expect.any(Number) });
});

test('every route answers with the same status and fields', async () => {
  const gateway = await startDemo();
  for (const [method, path, status, fields] of surface.routes) {
    const reply = await gateway.send(method, path, method === 'GET' ? undefined : {});
    expect([method, path, reply.status]).toEqual([method, path, status]);
    if (fields.length > 0) expect(Object.keys(reply.json), path).toEqual(expect.arrayContaining(fields));
  }
});

test("the demo's curl lines get the same answers", async () => {
  const gateway = await startDemo();
  for (const { path, body, answer } of surface.demo) {
    const reply = await gateway.post(path, body, { 'content-type': 'application/json' });
    expect([path, reply.text]).toEqual([path, answer]);
  }
});

test('every gRPC method is served', async () => {
  const { server } = await startDemo();
  expect(new Services(server.runtime).methods.map(({ path }) => path)).toEqual(expect.arrayContaining(surface.methods));
});

test('every metric keeps its type and its labels', async () => {
  const { server } = await startDemo();
  const metrics = server.runtime.env.metrics.registry.getMetricsAsArray();
  const found = Object.fromEntries(
    metrics.map(({ name, type, labelNames }) => [name, [type, ...labelNames].join(' ')]),
  );
  expect(found).toMatchObject(surface.metrics);
});

test.each(Object.entries(surface.flags))('`%s` keeps its flags', async (command, flags) => {
  const { stdout } = await tensorgate(...command.split(' ').slice(1), '--help');
  expect(stdout.match(/(?<![\w-])--?[a-z][\w-]*/gi)).toEqual(expect.arrayContaining(flags));
});

test('the package exports the same values and types', async () => {
  expect(Object.keys(await import('../../dist/index.js'))).toEqual(expect.arrayContaining(surface.exports));
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node'.split(' ');
  const compiled = await run([join(ROOT, 'node_modules/.bin/tsc'), ...flags, join(RELEASE, 'program.ts')]);
  expect(compiled).toMatchObject({ code: 0, stdout: '' });
});
