import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { run, serveCommand } from '../support/command.js';
import { ROOT } from '../support/gateway.js';
import { connect } from '../support/grpc.js';
import { nodeOf } from './peers/tools.js';

// onnxruntime-node's install script would download GPU libraries through this proxy, which is not there.
const NO_DOWNLOADS = { GLOBAL_AGENT_HTTPS_PROXY: 'http://127.0.0.1:9' };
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

beforeAll(() => {
  scratch = mkdtempSync(join(tmpdir(), 'tensorgate-'));
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

describe.each([20, 24])('on Node %i', (major) => {
  let bin = '';

  async function succeed(command, cwd) {
    const PATH = [bin, process.env.PATH].join(delimiter);
    const { code, stdout, stderr } = await run(command, cwd, { ...NO_DOWNLOADS, PATH });
    expect(code, `${command.join(' ')}\n${stdout}${stderr}`).toBe(0);
    expect(stderr).not.toMatch(/unknown project config/i);
    return stdout;
  }

  beforeAll(async () => {
    bin = await nodeOf(major);
    expect(await succeed(['node', '--version'], scratch)).toMatch(`v${major}.`);
  });

  /** A repository of the sources as they are now, committed or not, and with nothing built. */
  async function gitUrl(folder) {
    const repository = join(folder, 'repository');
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
    ["a clone's tarball", () => ROOT],
    ['a git URL', gitUrl],
  ])('from %s', (_, source) => {
    let project = '';

    beforeAll(async () => {
      project = mkdtempSync(join(scratch, 'project-'));
      writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
      await succeed(['npm', 'pack', '--prefer-offline', await source(project)], project);
      const tarball = `./${readdirSync(project).find((name) => name.endsWith('.tgz'))}`;
      const install = ['npm', 'install', '--no-audit', '--prefer-offline', '--ignore-scripts', tarball];
      await succeed(install, project);
      await succeed([...install, '--global', '--prefix', join(project, 'global')], project);
    });
    afterAll(() => rmSync(project, { recursive: true, force: true }));

    test.each([
      ['local', 'node_modules/.bin/tensorgate'],
      ['global', 'global/bin/tensorgate'],
    ])('a %s install serves the demo over HTTP and gRPC, with its console', async (_, command) => {
      const program = [join(bin, 'node'), join(project, command)];
      const gateway = await serveCommand(['--demo', '--grpc-port', '0'], { program, cwd: scratch });
      expect((await gateway.post('/json/iris', FLOWER)).json).toEqual({ predict: VIRGINICA });
      expect((await connect(gateway.grpcPort).call('ModelReady', { name: 'iris' })).reply).toEqual({ ready: true });
      expect(await succeed([join(project, command), '--version'], scratch)).toMatch(/^\d+\.\d+/);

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
      expect(JSON.parse(await succeed(['node', 'main.js'], project)).output_label).toBe(SETOSA);
    });
  });
});

test("the lock file keeps npm 10 from running onnxruntime-node's download in a clone", () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  expect(Object.keys(packages['node_modules/onnxruntime-node'])).not.toContain('hasInstallScript');
});
