import { Worker } from 'node:worker_threads';
import type { Cancellation } from '../../core/cancellation.js';
import { GatewayError, messageOf } from '../../core/errors.js';
import { guardExit } from './gate.js';
import type { Description } from './messages.js';
import { buffersOf, type Command, type Job, type Reply, type Shared, type WireTensor } from './messages.js';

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
  return new GatewayError('unreachable', "the model's worker has stopped", { origin: 'upstream', retryable: true });
}

/** One worker thread with one model, from its start to its exit. It is never terminated: see gate.ts. */
export class ModelThread {
  /** Rejects with the runtime's reason, and the thread then ends. */
  readonly loaded: Promise<Description>;
  /** Resolves to why it ended. */
  readonly exited: Promise<string>;

  readonly #shared: Shared = { gate: sharedIntegers(1), cancelled: sharedIntegers(SLOTS) };
  readonly #worker = new Worker(WORKER_FILE, { workerData: this.#shared, execArgv: [] });
  readonly #waiting = new Set<Run>();
  readonly #posted: Run[] = [];
  #nextSlot = 0;
  #state: 'loading' | 'serving' | 'ending' = 'loading';

  constructor(runner: URL, setup: unknown) {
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
    this.loaded = this.#load(runner, setup);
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

  async #load(runner: URL, setup: unknown): Promise<Description> {
    this.#post({ kind: 'load', runner: runner.href, setup }, []);
    const reply = await new Promise<Reply | string>((resolve) => {
      this.#worker.once('message', resolve);
      void this.exited.then(resolve);
    });
    if (typeof reply === 'string' || reply.kind !== 'loaded') {
      await this.close();
      throw new Error(typeof reply === 'string' ? reply : 'message' in reply ? reply.message : 'it did not load');
    }
    this.#worker.on('message', (next: Reply) => this.#settle(next));
    if (this.#state === 'loading') this.#state = 'serving';
    this.#advance();
    return reply;
  }

  #settle(reply: Reply): void {
    const run = this.#posted.shift();
    if (!run) return;
    run.slot = undefined;
    if (reply.kind === 'ran') run.resolve(reply.outputs);
    if (reply.kind === 'failed') run.reject(new GatewayError(reply.code, reply.message, { origin: reply.origin }));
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

function sharedIntegers(count: number): Int32Array {
  return new Int32Array(new SharedArrayBuffer(count * Int32Array.BYTES_PER_ELEMENT));
}
