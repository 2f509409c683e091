import { fork } from 'node:child_process';
import { Worker } from 'node:worker_threads';
import { sharedIntegers } from '../../core/concurrency.js';
import { messageOf } from '../../core/errors.js';
import { guardExit } from './gate.js';
import type { Command, ModelCall, Reply, Shared } from './messages.js';
import { buffersOf, withOwnBytes } from './messages.js';

// Where a model runs: on a thread of this process, or in a process of its own.

/** The same files from src and from dist, since neither can run TypeScript. */
const WORKER_FILE = new URL('../../../dist/backends/local/worker.js', import.meta.url);
const CHILD_FILE = new URL('../../../dist/backends/local/child.js', import.meta.url);
/** Runs posted ahead, so that a thread need not wait for a busy main one. */
const SLOTS = 32;

export interface Isolate {
  /** How many runs it may have at once. */
  readonly slots: number;
  post(command: Command): void;
  /** The run in this slot is no longer wanted. */
  skip(slot: number): void;
  /** Whether it keeps this process alive. */
  hold(isHeld: boolean): void;
  /** Absent where it cannot be stopped. */
  kill?(): void;
}

export interface IsolateOwner {
  onReply(reply: Reply | ModelCall): void;
  onExit(cause: string): void;
  /** How long an exit of this process should wait for the present run. */
  patienceMs(): number;
}

/** The last word of a process whose thread has ended. */
export interface Ended {
  readonly kind: 'ended';
  readonly cause: string;
}

export type Isolation = keyof typeof ISOLATES;

export const ISOLATES = {
  thread: (owner: IsolateOwner) => startThread(owner, false),
  stoppable: (owner: IsolateOwner) => startThread(owner, true),
  process: startProcess,
};

/** One that may be in native code is never terminated: see gate.ts. Any other has one run at a time, as a process has. */
function startThread({ onReply, onExit, patienceMs }: IsolateOwner, isStoppable: boolean): Isolate {
  const shared: Shared = { gate: sharedIntegers(1), cancelled: sharedIntegers(SLOTS) };
  const worker = new Worker(WORKER_FILE, { workerData: shared, execArgv: [] });
  const unguard = isStoppable ? undefined : guardExit(shared.gate, patienceMs);
  let cause: string | undefined;
  worker.on('message', onReply);
  worker.on('error', (error) => {
    cause = messageOf(error);
  });
  worker.once('exit', (code) => {
    unguard?.();
    onExit(cause ?? `exit code ${code}`);
  });
  return {
    slots: isStoppable ? 1 : SLOTS,
    kill: isStoppable ? () => void worker.terminate() : undefined,
    post(command) {
      if (command.kind !== 'run') return worker.postMessage(command);
      Atomics.store(shared.cancelled, command.slot, 0);
      const inputs = command.inputs.map(withOwnBytes);
      worker.postMessage({ ...command, inputs }, buffersOf(inputs));
    },
    skip: (slot) => void Atomics.store(shared.cancelled, slot, 1),
    hold: (isHeld) => (isHeld ? worker.ref() : worker.unref()),
  };
}

/** It has one run at a time, so that its death is that run's alone. */
function startProcess({ onReply, onExit }: IsolateOwner): Isolate {
  const child = fork(CHILD_FILE, {
    serialization: 'advanced',
    execArgv: [],
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  let cause: string | undefined;
  child.on('message', (message: Reply | ModelCall | Ended) => {
    if (message.kind === 'ended') cause = message.cause;
    else onReply(message);
  });
  child.on('error', (error) => {
    cause ??= child.pid === undefined ? messageOf(error) : undefined;
  });
  child.once('close', (code, signal) => onExit(cause ?? signal ?? `exit code ${code}`));
  return {
    slots: 1,
    post: (command) => void child.send(command),
    skip: () => undefined,
    hold(isHeld) {
      for (const handle of [child, child.channel]) handle?.[isHeld ? 'ref' : 'unref']();
    },
    kill: () => void child.kill('SIGKILL'),
  };
}
