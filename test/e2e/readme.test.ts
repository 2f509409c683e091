import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { scratch, spawnGateway } from '../faults/processes.js';
import { ROOT } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { doubling, v2Handler } from '../support/v2.js';

const readme = readFileSync(join(ROOT, 'README.md'), 'utf8');
const blocks = (language) =>
  [...readme.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map(([, text]) => text);
const run = async (file, args, options = {}) =>
  (await promisify(execFile)(file, args, { cwd: ROOT, ...options })).stdout;

test('`npm start` serves the demo, and each curl line gives the answer shown', async () => {
  expect(blocks('sh')[0]).toBe('npm ci\nnpm start\n');
  const { start } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).scripts;
  const [, config] = /^node dist\/cli\/main\.js serve --config (\S+)$/.exec(start);
  vi.stubEnv('PORT', '0');
  const { url } = await spawnGateway(join(ROOT, config));
  const examples = [...blocks('console')[0].matchAll(/^\$ (.*)\n(.*)$/gm)];
  expect(examples).toHaveLength(2);
  for (const [, command, answer] of examples) {
    expect(await run('sh', ['-c', command.replace('http://127.0.0.1:8080', url)])).toBe(answer);
  }
});

test('init, check and serve work as written', async () => {
  const metadata = {
    inputs: [{ name: 'x', datatype: 'FP32', shape: [-1, 2] }],
    outputs: [{ name: 'y', datatype: 'FP32', shape: [-1, 2] }],
  };
  const model = v2Handler(doubling, { metadata });
  const server = await startServer((request) =>
    request.path === '/v2/repository/index'
      ? { body: [{ name: 'm', state: 'READY' }] }
      : request.path.startsWith('/v2')
        ? model(request)
        : undefined,
  );
  const [init, check, serve] = blocks('sh')
    .find((block) => block.startsWith('tensorgate init'))
    .split('\n');
  const cwd = scratch();
  const shell = (line) =>
    run('sh', ['-c', line.replace('tensorgate', `"${process.execPath}" "${ROOT}dist/cli/main.js"`)], { cwd });
  await shell(init.replace(/(http:\S+ )+/, `${server.url} `));
  expect(await shell(check)).toMatch(/batching +safe/);
  const file = join(cwd, /^tensorgate serve --config (\S+)/.exec(serve)[1]);
  const gateway = await spawnGateway({ ...parse(readFileSync(file, 'utf8')), server: {} });
  expect((await gateway.post('/json/m', { x: [1, 2] })).json).toEqual({ y: [2, 4] });
});

test('the library example prints what it says', async () => {
  const [code] = blocks('js');
  const printed = await run(process.execPath, ['--input-type=module', '-e', code]);
  expect(printed.trim()).toBe(/console\.log.*\/\/ (.*)/.exec(code)[1]);
});
