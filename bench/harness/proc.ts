import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Linux reports CPU time to programs in hundredths of a second. */
const TICK_MS = 10;
const QUIET_MS = 150;
const DRAIN_LIMIT_MS = 30_000;

/** The CPU time so far, user and system, of a server and its workers. */
export function cpuMs(group: number): number {
  let ticks = 0;
  for (const pid of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    const [, , ownGroup, , , , , , , , , user, system] = statOf(pid);
    if (Number(ownGroup) === group) ticks += Number(user) + Number(system);
  }
  return ticks * TICK_MS;
}

/** The fields after the command's name; none for a process that has just ended. */
function statOf(pid: string): string[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  } catch {
    return [];
  }
}

/** Waits until the servers have worked off the requests that a round left behind. */
export async function drained(groups: readonly number[]): Promise<void> {
  const total = (): number => groups.reduce((sum, group) => sum + cpuMs(group), 0);
  for (const deadline = Date.now() + DRAIN_LIMIT_MS; Date.now() < deadline; ) {
    const before = total();
    await sleep(QUIET_MS);
    if (total() - before <= TICK_MS) return;
  }
  throw new Error(`a server was still busy ${DRAIN_LIMIT_MS / 1000} s after its load had ended`);
}

function megabytes(pid: number, field: string): number {
  const kibibytes = readFileSync(`/proc/${pid}/status`, 'utf8').match(new RegExp(`^${field}:\\s*(\\d+)`, 'm'))![1];
  return (Number(kibibytes) * 1024) / 1e6;
}

export const residentMb = (pid: number): number => megabytes(pid, 'VmRSS');

/** The most that the process had resident while `task` ran. */
export async function peakMb(pid: number, task: () => Promise<unknown>): Promise<number> {
  // 5 resets the kernel's high-water mark.
  writeFileSync(`/proc/${pid}/clear_refs`, '5');
  await task();
  return megabytes(pid, 'VmHWM');
}
