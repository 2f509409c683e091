// Stopping a thread that is inside ONNX Runtime aborts the whole process, and process.exit() stops every thread.
// So a worker enters the runtime only through a gate, which the exiting process waits for and then shuts.

const OPEN = 0;
const OCCUPIED = 1;
const SHUT = 2;

/** A run that never ends must not hold the process for ever. */
const MAX_EXIT_WAIT_MS = 60_000;

const guarded = new Set<Int32Array>();

/** In the worker. False once the process is exiting. */
export function enter(gate: Int32Array): boolean {
  return Atomics.compareExchange(gate, 0, OPEN, OCCUPIED) === OPEN;
}

export function leave(gate: Int32Array): void {
  Atomics.and(gate, 0, ~OCCUPIED);
  Atomics.notify(gate, 0);
}

/** In the main thread: holds the process's exit while the gate is occupied. Returns a way to stop doing so. */
export function guardExit(gate: Int32Array): () => void {
  if (guarded.size === 0) process.on('exit', shutAll);
  guarded.add(gate);
  return () => {
    guarded.delete(gate);
    if (guarded.size === 0) process.off('exit', shutAll);
  };
}

function shutAll(): void {
  for (const gate of guarded) Atomics.or(gate, 0, SHUT);
  for (const gate of guarded) Atomics.wait(gate, 0, SHUT | OCCUPIED, MAX_EXIT_WAIT_MS);
}
