import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { COMMAND_TIMEOUT_MS } from '../../test/interop/peers/environment.js';
import type { Peer } from '../../test/interop/peers/index.js';
import type { Contender, Sample } from './rounds.js';

const SCRIPT = fileURLToPath(new URL('check.lua', import.meta.url));

export interface Traffic {
  readonly path: string;
  /** Each has a thread and an equal share of the clients, so an answer that reaches the wrong caller shows. */
  readonly cases: readonly { readonly body: unknown; readonly expected: string }[];
}

/** Looping clients. One wrong answer, error or timeout rejects. */
export function wrk(url: string, traffic: Traffic, clients: number, seconds: number): Promise<Sample> {
  return startWrk(url, traffic, clients, seconds).sample;
}

export interface Load {
  /** After a SIGINT, it gives the sample so far. */
  signal(name: NodeJS.Signals): void;
  abandon(): void;
  readonly sample: Promise<Sample>;
}

export function startWrk(url: string, { path, cases }: Traffic, clients: number, seconds: number): Load {
  const threads = Math.min(cases.length, clients);
  // wrk leaves answers that come after its timeout out of the percentiles.
  const flags = [`-t${threads}`, `-c${clients}`, `-d${seconds}s`, '--timeout=60s', `--script=${SCRIPT}`];
  const pairs = cases.flatMap(({ body, expected }) => [JSON.stringify(body), expected]);
  const running = promisify(execFile)('wrk', [...flags, url + path, '--', ...pairs], { timeout: COMMAND_TIMEOUT_MS });
  const sample = running.then(({ stdout }) => sampleIn(stdout, url + path));
  return {
    sample,
    signal: (name) => void running.child.kill(name),
    abandon() {
      sample.catch(() => undefined);
      running.child.kill('SIGKILL');
    },
  };
}

function sampleIn(output: string, url: string): Sample {
  const { failed, ...sample } = JSON.parse(output.trim().split('\n').at(-1)!) as Sample & { failed: number };
  if (failed > 0 || sample.requests === 0) {
    throw new Error(`${failed} failures and ${sample.requests} answers from ${url}:\n${output}`);
  }
  return sample;
}

/** The first of `servers`, loaded by wrk. */
export function underWrk(name: string, servers: readonly Peer[], traffic: Traffic, clients = 64): Contender {
  return { name, servers, load: (seconds) => wrk(servers[0]!.url, traffic, clients, seconds) };
}
