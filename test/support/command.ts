import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { printFailure } from '../../src/cli/printable.js';
import { commandLine } from '../../src/cli/program.js';
import { ROOT } from './gateway.js';
import { client } from './http.js';

const BUILT = [process.execPath, join(ROOT, 'dist/cli/main.js')];

function launch([program, ...args], cwd, env = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  return { child, output, ended: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

/** Runs a program to its end, and gives `{ code, stdout, stderr }`. */
export function run(words, cwd = ROOT, env = {}) {
  return launch(words, cwd, env).ended;
}

/** The same, for the built `tensorgate`. */
export function tensorgate(...args) {
  return run([...BUILT, ...args]);
}

let lastCommand = Promise.resolve();

/** The same in this process, which saves loading the program. Commands take turns, since they share its streams. */
export function command(...args) {
  lastCommand = lastCommand.then(async () => {
    const output = { stdout: '', stderr: '' };
    const spies = Object.entries({ stdout: 'log', stderr: 'error' }).flatMap(([stream, method]) => [
      vi.spyOn(process[stream], 'write').mockImplementation((text) => (output[stream] += text)),
      vi.spyOn(console, method).mockImplementation((line) => (output[stream] += `${line}\n`)),
    ]);
    try {
      await commandLine().parseAsync(args, { from: 'user' });
    } catch (error) {
      printFailure(error);
      process.exitCode = 1;
    }
    const code = process.exitCode ?? 0;
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
    return { code, ...output };
  });
  return lastCommand;
}

/** Runs `tensorgate serve` on a free port until the current test ends, and gives a client of it. */
export async function serveCommand(args, { program = BUILT, cwd = ROOT } = {}) {
  const { child, output, ended } = launch([...program, 'serve', '--port', '0', ...args], cwd);
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  const { url, grpcPort } = await new Promise((resolve, reject) => {
    child.stderr.on('data', () => {
      const line = /^\{.*"listening".*\n/m.exec(output.stderr);
      if (line) resolve(JSON.parse(line[0]));
    });
    ended.then(({ stderr }) => reject(new Error(`serve ended: ${stderr}`)), reject);
  });
  const http = client(url);
  onTestFinished(http.close);
  return { url, grpcPort, ...http };
}

/** An empty folder that lasts until the current test ends. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'tensorgate-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Writes a config, given as YAML text or as an object, and gives its path. */
export function saveConfig(config) {
  const file = join(scratchFolder(), 'gateway.yaml');
  writeFileSync(file, typeof config === 'string' ? config : JSON.stringify(config));
  return file;
}
