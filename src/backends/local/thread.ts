import { Worker } from 'node:worker_threads';
import type { InferenceSession } from 'onnxruntime-node';
import type { Cancellation } from '../../core/cancellation.js';
import { GatewayError, messageOf } from '../../core/errors.js';
import { runFailure, withoutSourcePaths } from '../../protocols/onnx/errors.js';
import { guardExit } from './gate.js';
import {
  buffersOf,
  type Command,
  type Job,
  type Metadata,
  type Reply,
  type Shared,
  type WireTensor,
} from './messages.js';

/** The same file from src and from dist, since a worker cannot run TypeScript. */
const WORKER_FILE = new URL('../../../dist/backends/local/worker.js', import.meta.url);

/** Runs posted ahead, so that the worker need not wait for a busy main thread. The rest can still be dropped whole. */
const SLOTS = 32;

interface Run {
  readonly job: Job;
  readonly resolve: (outputs: readonly WireTensor[]) => void;
  readonly reject: (error: GatewayError) => void;
  /** While the worker has it. */
  slot?: number;
}

export function workerDown(): GatewayError {
  return new GatewayError('unreachable', 'the ONNX worker has stopped', { origin: 'upstream', retryable: true });
}

/** One worker thread with one model, from its start to its exit. It is never terminated: see gate.ts. */
export class ModelThread {
  /** Rejects with the runtime's reason, and the thread then ends. */
  readonly loaded: Promise<Metadata>;
  /** Resolves to why it ended. */
  readonly exited: Promise<string>;

  readonly #shared: Shared = { gate: sharedIntegers(1), cancelled: sharedIntegers(SLOTS) };
  readonly #worker = startWorker(this.#shared);
  readonly #waiting = new Set<Run>();
  readonly #posted: Run[] = [];
  #nextSlot = 0;
  #state: 'loading' | 'serving' | 'ending' = 'loading';

  constructor(model: Uint8Array, options: InferenceSession.SessionOptions) {
    const unguard = guardExit(this.#shared.gate);
    let cause: string | undefined;
    this.#worker.on('error', (error) => {
      cause = messageOf(error);
    });
    this.exited = new Promise((resolve) => {
      this.#worker.once('exit', (code) => {
        unguard();
        this.#state = 'ending';
        for (const run of [...this.#posted.splice(0), ...this.#waiting]) run.reject(workerDown());
        this.#waiting.clear();
        resolve(cause ?? `exit code ${code}`);
      });
    });
    this.loaded = this.#load(model, options);
  }

  get serving(): boolean {
    return this.#state === 'serving';
  }

  run(job: Job, cancellation: Cancellation): Promise<readonly WireTensor[]> {
    if (!this.serving) return Promise.reject(workerDown());
    return new Promise((resolve, reject) => {
      const run: Run = { job, resolve, reject };
      this.#waiting.add(run);
      cancellation.onCancel((reason) => {
        this.#waiting.delete(run);
        if (run.slot !== undefined) Atomics.store(this.#shared.cancelled, run.slot, 1);
        reject(reason);
      });
      this.#advance();
    });
  }

  /** Lets the accepted calls finish first. */
  async close(): Promise<void> {
    this.#state = 'ending';
    this.#advance();
    await this.exited;
  }

  async #load(model: Uint8Array, options: InferenceSession.SessionOptions): Promise<Metadata> {
    const copy = new Uint8Array(model);
    this.#post({ kind: 'load', model: copy, options }, [copy.buffer]);
    const reply = await new Promise<Reply>((resolve) => {
      this.#worker.once('message', resolve);
      void this.exited.then((message) => resolve({ kind: 'failed', message }));
    });
    if (reply.kind !== 'loaded') {
      await this.close();
      throw new Error(reply.kind === 'failed' ? withoutSourcePaths(reply.message) : 'the worker did not load it');
    }
    this.#worker.on('message', (next: Reply) => this.#settle(next));
    if (this.#state === 'loading') this.#state = 'serving';
    this.#advance();
    return reply.metadata;
  }

  #settle(reply: Reply): void {
    const run = this.#posted.shift();
    if (!run) return;
    run.slot = undefined;
    if (reply.kind === 'ran') run.resolve(reply.outputs);
    if (reply.kind === 'failed') run.reject(runFailure(reply.message));
    this.#advance();
  }

  #advance(): void {
    for (const run of this.#waiting) {
      if (this.#posted.length === SLOTS) break;
      this.#waiting.delete(run);
      this.#posted.push(run);
      run.slot = this.#nextSlot++ % SLOTS;
      Atomics.store(this.#shared.cancelled, run.slot, 0);
      this.#post({ kind: 'run', slot: run.slot, ...run.job }, buffersOf(run.job.inputs));
    }
    const idle = this.#posted.length === 0;
    if (idle && this.#state === 'ending') this.#post({ kind: 'close' }, []);
    if (idle && this.serving) this.#worker.unref();
    else this.#worker.ref();
  }

  #post(command: Command, transfer: ArrayBuffer[]): void {
    this.#worker.postMessage(command, transfer);
  }
}

function startWorker(shared: Shared): Worker {
  // The runtime would report its use to its makers. A worker's `process.env` is a copy that native code does not see.
  process.env.ORT_DISABLE_TELEMETRY ??= '1';
  return new Worker(WORKER_FILE, { workerData: shared, execArgv: [] });
}

function sharedIntegers(count: number): Int32Array {
  return new Int32Array(new SharedArrayBuffer(count * Int32Array.BYTES_PER_ELEMENT));
}
