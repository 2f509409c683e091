import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { run, serveCommand } from '../support/command.js';
import { ROOT } from '../support/gateway.js';
import { connect } from '../support/grpc.js';

// onnxruntime-node's install script would download GPU libraries from outside the registry.
const INSTALL_ENV = { ONNXRUNTIME_NODE_INSTALL: 'skip' };
const FLOWER = { sepal_length: 6.7, sepal_width: 3.0, petal_length: 5.2, petal_width: 2.3 };
const [SETOSA, VIRGINICA] = [0, 2];

const CONSUMER = `
import { type Config, createGateway } from 'tensorgate';

const config: Config = {
  backends: { local: { type: 'onnx', path: 'node_modules/tensorgate/config/models/iris.onnx' } },
  models: { iris: { backend: 'local', batching: true } },
};
// @ts-expect-error With types that had decayed to any, this would pass.
export const wrong: Config = { backends: { local: { type: 'onxx' } }, models: {} };

const gateway = await createGateway(config);
const reply: Response = await gateway.fetch('/json/iris', { method: 'POST', body: '{"X":[5.1,3.5,1.4,0.2]}' });
console.log(await reply.text());
await gateway.close();
`;

let scratch = '';

async function succeed(command, cwd) {
  const { code, stdout, stderr } = await run(command, cwd, INSTALL_ENV);
  expect(code, `${command.join(' ')}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

beforeAll(() => {
  scratch = mkdtempSync(join(tmpdir(), 'tensorgate-'));
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

async function tarball() {
  await succeed(['npm', 'pack', '--pack-destination', scratch], ROOT);
  return join(
    scratch,
    readdirSync(scratch).find((name) => name.endsWith('.tgz')),
  );
}

/** A repository of the sources as they are now, committed or not, and with nothing built. */
async function gitUrl() {
  const repository = join(scratch, 'repository');
  const skipped = ['.git', '.cache', 'dist', 'node_modules'];
  for (const name of readdirSync(ROOT).filter((entry) => !skipped.includes(entry))) {
    cpSync(join(ROOT, name), join(repository, name), { recursive: true });
  }
  const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Sources']])
    await succeed([...git, ...args], repository);
  return `git+${pathToFileURL(repository)}`;
}

describe.each([
  ['a tarball', tarball],
  ['a git URL', gitUrl],
])('installed from %s', (_, source) => {
  let project = '';

  beforeAll(async () => {
    project = join(scratch, `from-${source.name}`);
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
    await succeed(['npm', 'install', '--no-audit', '--prefer-offline', await source()], project);
  });

  test('it serves the demo over HTTP and gRPC, with its console', async () => {
    const program = [join(project, 'node_modules/.bin/tensorgate')];
    const gateway = await serveCommand(['--demo', '--grpc-port', '0'], { program, cwd: project });
    expect((await gateway.post('/json/iris', FLOWER)).json).toEqual({ predict: VIRGINICA });
    expect((await connect(gateway.grpcPort).call('ModelReady', { name: 'iris' })).reply).toEqual({ ready: true });

    const page = await gateway.get('/ui');
    const files = Array.from(page.text.matchAll(/(?:src|href)="([^"]+\.(?:js|css))"/g), ([, file]) => file);
    expect(files.some((file) => file.endsWith('.js'))).toBe(true);
    for (const file of files) {
      expect((await gateway.get(new URL(file, `${gateway.url}/ui`).pathname)).status, file).toBe(200);
    }
  });

  test('createGateway compiles against its types, and runs', async () => {
    writeFileSync(join(project, 'main.ts'), CONSUMER);
    const types = ['--types', 'node', '--typeRoots', join(ROOT, 'node_modules/@types')];
    const options = ['--strict', '--module', 'nodenext', '--target', 'es2023', ...types];
    await succeed([join(ROOT, 'node_modules/.bin/tsc'), ...options, 'main.ts'], project);
    expect(JSON.parse(await succeed([process.execPath, 'main.js'], project)).output_label).toBe(SETOSA);
  });
});
