import { cpSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder, serveCommand } from '../support/command.js';
import { ROOT } from '../support/gateway.js';
import { connect } from '../support/grpc.js';
import { run } from './peers/environment.js';
import { nodeOf } from './peers/tools.js';

const DOCKERFILE = join(ROOT, 'deploy/Dockerfile');
const PROGRAMS = ['/bin/sh', '/usr/bin/env', '/usr/bin/id'];
const LIBRARIES = [
  'dl.so.2',
  'm.so.6',
  'pthread.so.0',
  'resolv.so.2',
  'rt.so.1',
  'util.so.1',
  'gcc_s.so.1',
  'stdc++.so.6',
];

/** The files of a stand-in for the base image, so that no registry is needed: Node, a shell, and the C libraries. */
async function baseFiles(folder, major) {
  const linked = (await run('ldd', PROGRAMS)).match(/\/\S+(?= \(0x)/g);
  const libc = dirname(linked.find((file) => file.endsWith('/libc.so.6')));
  for (const file of [...PROGRAMS, ...linked, ...LIBRARIES.map((name) => join(libc, `lib${name}`))])
    cpSync(file, join(folder, file), { dereference: true });
  await run('cp', ['-a', dirname(await nodeOf(major)), join(folder, 'usr/local')]);
  mkdirSync(join(folder, 'tmp'));
  return folder;
}

test('the Dockerfile builds an image that serves the demo, and not as root', { timeout: 600_000 }, async () => {
  const scratch = scratchFolder();
  const storage = ['--root', join(scratch, 'root'), '--runroot', join(scratch, 'run'), '--storage-driver', 'vfs'];
  const buildah = async (...args) =>
    (await run('buildah', [...storage, ...args], { cwd: ROOT, env: { BUILDAH_ISOLATION: 'chroot' } })).trim();
  const npmSetting = async (key) => (await run('npm', ['config', 'get', key])).trim();

  const [, base, major] = /^FROM (node:(\d+)\S*)/m.exec(readFileSync(DOCKERFILE, 'utf8'));
  const draft = await buildah('from', 'scratch');
  await buildah('add', draft, await baseFiles(join(scratch, 'base'), major), '/');
  // Packages come from the cache that installing the checkout has filled.
  const variables = { offline: true, cache: '/npm', registry: await npmSetting('registry') };
  for (const [key, value] of Object.entries(variables))
    await buildah('config', '--env', `npm_config_${key}=${value}`, draft);
  await buildah('commit', '--rm', draft, base);

  const cache = `${await npmSetting('cache')}:/npm`;
  await buildah('build', '--pull-never', '--volume', cache, '--file', DOCKERFILE, '--tag', 'tensorgate', '.');
  const container = await buildah('from', '--pull-never', 'tensorgate');
  onTestFinished(() => buildah('rm', container));
  const { Entrypoint, Cmd } = JSON.parse(await buildah('inspect', container)).OCIv1.config;
  expect(await buildah('run', container, '--', 'id', '-u')).toBe('1000');

  const program = ['buildah', ...storage, 'run', '--isolation', 'chroot', container, '--', ...Entrypoint];
  expect(Cmd[0]).toBe('serve');
  const gateway = await serveCommand([...Cmd.slice(1), '--host', '127.0.0.1', '--grpc-port', '0'], { program });
  expect((await gateway.post('/v1/models/iris:predict', { instances: [[6.7, 3, 5.2, 2.3]] })).json).toEqual({
    predictions: [2],
  });
  expect((await connect(gateway.grpcPort).call('ModelReady', { name: 'iris' })).reply).toEqual({ ready: true });
  expect((await gateway.get('/ui')).status).toBe(200);
});
