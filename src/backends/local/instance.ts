import { setTimeout as sleep } from 'node:timers/promises';
import { deferred } from '../../core/concurrency.js';
import { GatewayError } from '../../core/errors.js';
import { type Budget, neverFits } from '../../core/memory/budget.js';
import type { Isolate, Isolation } from './isolate.js';
import { ISOLATES } from './isolate.js';
import type { Description, Job, ModelCall, Reply, WireTensor } from './messages.js';
import { errorOf, failureOf } from './messages.js';

/** How long a closing instance, and then an exit of the process, waits for a run that nobody wants. */
const CLOSE_WAIT_MS = 2_000;
const EXIT_WAIT_MS = 8_000;
/** For user code, which may never finish loading. */
const LOAD_WAIT_MS = 60_000;

export interface Run {
  readonly job: Job;
  /** The model's time limit, counted from the start of the run. */
  readonly timeoutMs: number;
  /** Outputs for which it has no room stay where they are. */
  readonly budget: Budget;
  resolve(outputs: readonly WireTensor[]): void;
  reject(error: GatewayError): void;
  call(model: string, inputs: readonly WireTensor[]): Promise<readonly WireTensor[]>;
  /** Set while an instance has it. */
  skip?: () => void;
}

export interface InstanceOptions {
  readonly isolation: Isolation;
  readonly runner: URL;
  readonly setup: unknown;
  readonly isUserCode: boolean;
  /** It may have room for more, or may have become slow. */
  onChange(): void;
  onEvent(message: string): void;
}

/** One loaded copy of a model, from its start to its exit. */
export class Instance {
  /** Rejects with the runtime's reason, and the instance then ends. */
  readonly loaded: Promise<Description>;
  /** Resolves to why it ended, and whether that was in a run. */
  readonly exited: Promise<{ readonly cause: string; readonly inRun: boolean }>;
  /** How the present run is doing: `slow` past half of its time, and `stuck` past all of it. */
  pace: 'fine' | 'slow' | 'stuck' = 'fine';
  readonly #isolate: Isolate;
  readonly #posted: Run[] = [];
  #state: 'loading' | 'serving' | 'ending' = 'loading';
  #nextSlot = 0;
  #watchdog: NodeJS.Timeout | undefined;

  constructor(private readonly options: InstanceOptions) {
    const first = deferred<Reply | string>();
    const exit = deferred<Awaited<typeof this.exited>>();
    this.#isolate = ISOLATES[options.isolation]({
      onReply: (reply) => {
        if (reply.kind === 'call') void this.#call(reply);
        else if (this.#posted.length > 0) this.#settle(reply);
        else first.resolve(reply);
      },
      onExit: (cause) => {
        first.resolve(cause);
        exit.resolve({ cause, inRun: this.#posted.length > 0 });
        this.#abandon(cause);
      },
      patienceMs: () => (this.pace === 'stuck' ? 0 : EXIT_WAIT_MS),
    });
    this.#isolate.post({ kind: 'load', runner: options.runner.href, setup: options.setup });
    if (options.isUserCode) {
      this.#watchdog = setTimeout(() => first.resolve(`it did not load within ${LOAD_WAIT_MS / 1000} s`), LOAD_WAIT_MS);
    }
    this.exited = exit.promise;
    this.loaded = first.promise.then((reply) => this.#open(reply));
  }

  get isReady(): boolean {
    return this.#state === 'serving' && this.pace !== 'stuck';
  }

  get runs(): number {
    return this.#posted.length;
  }

  get hasRoom(): boolean {
    return this.isReady && this.runs < this.#isolate.slots;
  }

  get canBeKilled(): boolean {
    return this.#isolate.kill !== undefined;
  }

  take(run: Run): void {
    const slot = this.#nextSlot++ % this.#isolate.slots;
    run.skip = () => this.#isolate.skip(slot);
    this.#isolate.post({
      kind: 'run',
      slot,
      maxBytes: run.budget.mostInTransit,
      inputs: run.job.inputs,
      outputs: run.job.outputs,
    });
    if (this.#posted.push(run) === 1) this.#watch();
  }

  /** Takes no more runs, and ends after those that it has. */
  retire(): void {
    if (this.#state === 'ending') return;
    this.#state = 'ending';
    this.#isolate.hold(true);
    this.#isolate.post({ kind: 'close' });
  }

  /** For when nobody waits for its runs any more. A thread that goes on is left behind. */
  async close(): Promise<void> {
    this.retire();
    await Promise.race([this.exited, sleep(this.pace === 'stuck' ? 0 : CLOSE_WAIT_MS, undefined, { ref: false })]);
    this.#isolate.hold(false);
    this.#isolate.kill?.();
  }

  async #open(reply: Reply | string): Promise<Description> {
    if (typeof reply === 'string' || reply.kind !== 'loaded') {
      await this.close();
      throw new Error(typeof reply === 'string' ? reply : 'message' in reply ? reply.message : 'it did not load');
    }
    if (this.#state === 'loading') this.#state = 'serving';
    this.#watch();
    this.options.onChange();
    return reply;
  }

  async #call({ id, model, inputs }: ModelCall): Promise<void> {
    const result = await this.#posted[0]?.call(model, inputs).catch(failureOf);
    if (result && this.#posted.length > 0) this.#isolate.post({ kind: 'called', id, result });
  }

  /** What it runs in, for messages. */
  get #home(): string {
    return this.options.isolation === 'process' ? 'process' : 'thread';
  }

  #settle(reply: Reply): void {
    const run = this.#posted.shift()!;
    run.skip = undefined;
    if (reply.kind === 'ran') run.resolve(reply.outputs);
    if (reply.kind === 'oversized') run.reject(neverFits(run.budget.limit));
    if (reply.kind === 'failed') run.reject(errorOf(reply));
    this.#watch();
    this.options.onChange();
  }

  /** Times the run that has just begun, if there is one. */
  #watch(): void {
    const [run] = this.#posted;
    clearTimeout(this.#watchdog);
    this.pace = 'fine';
    if (this.#state === 'serving') this.#isolate.hold(run !== undefined);
    if (!run) return;
    const afterHalf = (task: () => void): void => {
      this.#watchdog = setTimeout(task, run.timeoutMs / 2).unref();
    };
    afterHalf(() => {
      this.pace = 'slow';
      afterHalf(() => this.#giveUp(run));
      this.options.onChange();
    });
  }

  #giveUp({ timeoutMs }: Run): void {
    this.pace = 'stuck';
    const outcome = this.canBeKilled
      ? `its ${this.#home} is killed`
      : 'the model is unready until that ends; with `isolation: process` it would be stopped';
    this.options.onEvent(`a run has outlasted the timeout of ${timeoutMs} ms, so ${outcome}`);
    this.#isolate.hold(false);
    this.#isolate.kill?.();
  }

  #abandon(cause: string): void {
    this.#state = 'ending';
    clearTimeout(this.#watchdog);
    const failure = this.canBeKilled
      ? new GatewayError('model_failed', `the model's ${this.#home} died in this run (${cause})`, {
          origin: 'upstream',
        })
      : workerDown();
    for (const run of this.#posted.splice(0)) run.reject(failure);
  }
}

export function workerDown(): GatewayError {
  return new GatewayError('unreachable', "the model's worker has stopped", { origin: 'upstream', retryable: true });
}
