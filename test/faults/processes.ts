import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { ROOT } from '../support/gateway.js';
import { client } from '../support/http.js';

// On a crowded machine, each process may take many seconds to start.
vi.setConfig({ testTimeout: 240_000 });

export const until = (condition) => vi.waitUntil(condition, { timeout: 120_000, interval: 10 });

export const onnx = (name) => ({
  type: 'onnx',
  path: join(ROOT, `test/fixtures/onnx/${name}.onnx`),
  intraOpThreads: 1,
});

export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), 'tensorgate-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

/** Replaces a config as an editor does, by a rename. The port is a free one unless the config says otherwise. */
export function writeConfig(file, config) {
  const text = typeof config === 'string' ? config : stringify({ ...config, server: { port: 0, ...config.server } });
  writeFileSync(`${file}~`, text);
  renameSync(`${file}~`, file);
  return file;
}

function startNode(args) {
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'pipe'] });
  // 'close' waits for the pipes, and so for any workers too.
  const ended = once(child, 'close').then(([code, signal]) => signal ?? code);
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  return { child, ended, signal: (name) => child.kill(name) };
}

export async function spawnReplica({ port = 0, delayMs = 25 } = {}) {
  const node = startNode([join(ROOT, 'test/faults/replica.mjs'), String(port), String(delayMs)]);
  const [line] = await once(createInterface(node.child.stdout), 'line');
  return { ...node, port: Number(line), url: `http://127.0.0.1:${line}`, pid: String(node.child.pid) };
}

/** Runs the built `tensorgate serve` on a config, or on the file of one. */
export function runServe(config, nodeFlags = []) {
  const file = typeof config === 'string' ? config : writeConfig(join(scratch(), 'gateway.yaml'), config);
  const node = startNode([...nodeFlags, join(ROOT, 'dist/cli/main.js'), 'serve', '-c', file]);
  const [stdout, stderr] = [[], []];
  createInterface(node.child.stdout).on('line', (line) => stdout.push(line));
  createInterface(node.child.stderr).on('line', (line) => stderr.push(line));
  const logs = (msg) => stderr.flatMap((line) => (line.includes(`"msg":"${msg}`) ? [JSON.parse(line)] : []));
  /** Waits for the log's `count`th line with this message. */
  const logged = (msg, count = 1) =>
    until(() => {
      const gone = node.child.stderr.closed;
      if (gone && logs(msg).length < count) throw new Error(`the gateway ended:\n${stderr.slice(-30).join('\n')}`);
      return logs(msg)[count - 1];
    });
  return { ...node, file, stdout, stderr, logs, logged };
}

/** The same, once it listens. */
export async function spawnGateway(config, nodeFlags = []) {
  const gateway = runServe(config, nodeFlags);
  const { url, port } = await gateway.logged('listening');
  const http = client(url);
  onTestFinished(http.close);
  return { ...gateway, ...http, url, port };
}
