import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, open, readFile, rm } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { childVariables } from './environment.js';

export const HOST = '127.0.0.1';

const START_TIMEOUT_MS = 240_000;
const STOP_GRACE_MS = 10_000;

/**
 * Runs a command beside a watcher that kills the whole process group once our end of stdin closes.
 * So neither a server nor its workers outlive a test run, even one that was itself killed.
 */
const WATCHED = `exec 3<&0; (read _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-`;

export interface Peer {
  /** The HTTP base URL, without a trailing slash. */
  url: string;
  version: string;
  /** The server's process id, which is also the id of the group that holds its workers. */
  pid: number;
  /** Everything the server has printed. */
  log(): Promise<string>;
  stop(): Promise<void>;
}

export interface Launch {
  command: string[];
  env?: NodeJS.ProcessEnv;
}

export interface PeerSpec {
  name: string;
  version: string;
  port: number;
  /** Lays the server out in a scratch directory, which becomes its working directory. */
  prepare(dir: string): Launch | Promise<Launch>;
  /** Paths that all answer 200 once the server is ready, or a check of its own. */
  ready: string[] | ((dir: string) => Promise<boolean>);
}

/** Distinct free loopback ports, one per name. */
export async function freePorts<Name extends string>(...names: Name[]): Promise<Record<Name, number>> {
  const servers = names.map(() => createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server, i) => [names[i], (server.address() as AddressInfo).port]);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return Object.fromEntries(ports);
}

async function answers(url: string): Promise<boolean> {
  const response = await fetch(url, { signal: AbortSignal.timeout(START_TIMEOUT_MS) });
  await response.arrayBuffer();
  return response.ok;
}

/** Starts a server and waits until it is ready. A failure rejects with the end of its log. */
export async function startPeer({ name, version, port, prepare, ready }: PeerSpec): Promise<Peer> {
  const dir = await mkdtemp(join(tmpdir(), `${name}-`));
  const { command, env } = await prepare(dir);
  // A file, not a pipe: a chatty server then costs a benchmark's own process nothing.
  const logPath = join(dir, 'server.log');
  const logFile = await open(logPath, 'a');
  const child = spawn('sh', ['-c', WATCHED, name, ...command], {
    cwd: dir,
    env: childVariables({ TMPDIR: dir, PYTHONUNBUFFERED: '1', ...env }),
    detached: true,
    stdio: ['pipe', logFile.fd, logFile.fd],
  });
  const exited = once(child, 'exit');
  const running = () => child.exitCode === null && child.signalCode === null;
  await logFile.close();

  const peer: Peer = {
    url: `http://${HOST}:${port}`,
    version,
    pid: child.pid!,
    log: () => readFile(logPath, 'utf8'),
    async stop() {
      // Only the server is asked, so that it can stop its workers in order. The watcher kills what remains.
      child.kill('SIGTERM');
      await Promise.race([exited, sleep(STOP_GRACE_MS, undefined, { ref: false })]);
      child.stdin?.destroy();
      await exited;
      await rm(dir, { recursive: true, force: true, maxRetries: 5 });
    },
  };

  async function isReady(): Promise<boolean> {
    if (typeof ready === 'function') return ready(dir);
    return (await Promise.all(ready.map((path) => answers(peer.url + path)))).every(Boolean);
  }

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (running() && Date.now() < deadline) {
    if (await isReady().catch(() => false)) return peer;
    await sleep(250);
  }
  const reason = running() ? `was not ready after ${START_TIMEOUT_MS / 1000} s` : 'exited while starting';
  const tail = (await peer.log()).slice(-6000);
  await peer.stop();
  throw new Error(`${name} ${reason}:\n${tail}`);
}
