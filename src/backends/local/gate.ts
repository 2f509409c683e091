import { writeSync } from 'node:fs';

// Stopping a thread that is inside ONNX Runtime aborts the whole process, and process.exit() stops every thread.
// So a worker enters the runtime only through a gate, which the exiting process waits for and then shuts.

const OPEN = 0;
const OCCUPIED = 1;
const SHUT = 2;

/** Each gate, with how much longer its run is worth waiting for. */
const guarded = new Map<Int32Array, () => number>();

/** In the worker. False once the process is exiting. */
export function enter(gate: Int32Array): boolean {
  return Atomics.compareExchange(gate, 0, OPEN, OCCUPIED) === OPEN;
}

export function leave(gate: Int32Array): void {
  Atomics.and(gate, 0, ~OCCUPIED);
  Atomics.notify(gate, 0);
}

/** In the main thread: holds the process's exit while the gate is occupied. Returns a way to stop doing so. */
export function guardExit(gate: Int32Array, patienceMs: () => number): () => void {
  if (guarded.size === 0) process.on('exit', shutAll);
  guarded.set(gate, patienceMs);
  return () => {
    guarded.delete(gate);
    if (guarded.size === 0) process.off('exit', shutAll);
  };
}

function shutAll(): void {
  for (const gate of guarded.keys()) Atomics.or(gate, 0, SHUT);
  for (const [gate, patienceMs] of guarded) {
    if (Atomics.wait(gate, 0, SHUT | OCCUPIED, patienceMs()) !== 'timed-out') continue;
    // Node's exit waits for every thread, so only a signal can end the process. Process 1 is immune to its own.
    writeSync(2, 'a model run does not end, so the process kills itself; `isolation: process` avoids this\n');
    process.kill(process.pid, 'SIGKILL');
    process.abort();
  }
}
