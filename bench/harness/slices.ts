import { setTimeout as sleep } from 'node:timers/promises';
import type { Peer } from '../../test/interop/peers/index.js';
import { type Load, startWrk, type Traffic } from './wrk.js';

// For a difference of a few percent, on a machine whose speed changes by more than that from one second to the next.

const SLICE_MS = 100;
/** For the calls under way to end. */
const PAUSE_MS = 15;
const CLIENTS = 64;
/** Never reached, unless this process dies. */
const LOAD_SECONDS = 900;

/**
 * Each server's requests per second, over `seconds` of short slices that they take in turn. Between its slices a server
 * and its clients are stopped, so what it puts off until later is done in its own time.
 */
export async function inSlices(servers: readonly Peer[], traffic: Traffic, seconds: number): Promise<number[]> {
  const sides = servers.map((server): Side => ({ server, ms: 0 }));
  try {
    for (const { pid } of servers) process.kill(pid, 'SIGSTOP');
    for (let turn = 0; turn < (1000 * seconds) / SLICE_MS; turn++) {
      for (const at of sides.keys()) await slice(sides[(turn + at) % sides.length]!, traffic);
    }
    return await Promise.all(sides.map(async ({ load, ms }) => (1000 * (await requestsOf(load!))) / ms));
  } finally {
    for (const { load } of sides) load?.abandon();
    for (const { pid } of servers) process.kill(pid, 'SIGCONT');
  }
}

interface Side {
  readonly server: Peer;
  load?: Load;
  ms: number;
}

async function slice(side: Side, traffic: Traffic): Promise<void> {
  const { pid, url } = side.server;
  const startedAt = performance.now();
  process.kill(pid, 'SIGCONT');
  side.load ??= startWrk(url, traffic, CLIENTS, LOAD_SECONDS);
  side.load.signal('SIGCONT');
  await sleep(SLICE_MS);
  side.load.signal('SIGSTOP');
  side.ms += performance.now() - startedAt;
  await sleep(PAUSE_MS);
  process.kill(pid, 'SIGSTOP');
}

async function requestsOf(load: Load): Promise<number> {
  load.signal('SIGCONT');
  // Sent at once, it may reach a thread other than the one that it has to wake.
  await sleep(SLICE_MS);
  load.signal('SIGINT');
  return (await load.sample).requests;
}
