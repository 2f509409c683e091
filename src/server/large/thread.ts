import { Worker } from 'node:worker_threads';
import type { Environment } from '../../backends/environment.js';
import type { Settings } from '../../config/schema.js';
import { deferred, sharedIntegers } from '../../core/concurrency.js';
import { GatewayError } from '../../core/errors.js';
import { Account, Holder, isExhaustion, neverFits } from '../../core/memory/budget.js';
import type { Trace } from '../../core/service.js';
import { timedOut } from '../../model/layers/deadline.js';
import type { Call, Outcome } from '../../runtime/call.js';
import type { Deployment } from '../../runtime/deployment.js';
import type { Channel } from '../channel.js';
import { type MainCalls, type Shared, SLOTS, type ThreadCalls } from './calls.js';
import { bytesIn, channelOver, giveAway } from './cargo.js';
import { Host } from './host.js';
import type { Offload, Task } from './task.js';

/** The same file from src and from dist, since a worker cannot run TypeScript. */
const WORKER_FILE = new URL('../../../dist/server/large/worker.js', import.meta.url);
/** After this long with no task it ends, which gives all of its memory back. */
const IDLE_MS = 10_000;
const DIED = new GatewayError('unavailable', 'the thread for large requests has stopped; try again', {
  interrupted: true,
});

/**
 * Large requests are decoded, bound and written on a thread of their own, by a twin of the deployment, so that the
 * main thread stays free. The thread starts when it is first needed.
 */
export class LargeRequests {
  #thread: Thread | undefined;

  constructor(private readonly env: Environment) {}

  readonly offload: Offload = (call, task, model) =>
    call.delegate(async (trace) => {
      while (this.#thread?.isEnding) await this.#thread.ended;
      this.#thread ??= new Thread(this.env, () => {
        this.#thread = undefined;
      });
      return (await this.#thread.serve(call, task, trace, model)) as Outcome<never>;
    });

  async close(): Promise<void> {
    await this.#thread?.end();
  }
}

class Thread {
  readonly ended: Promise<void>;
  isEnding = false;
  readonly #shared: Shared;
  readonly #worker: Worker;
  readonly #host: Host;
  readonly #channel: Channel<ThreadCalls, MainCalls>;
  readonly #numbers = new WeakMap<Deployment, number>();
  #nextId = 0;
  #tasks = 0;
  #begun = 0;
  #idle: NodeJS.Timeout | undefined;

  constructor(
    private readonly env: Environment,
    onExit: () => void,
  ) {
    const { budget, log } = env;
    this.#shared = { budgetParts: budget.parts, cancelled: sharedIntegers(SLOTS), wanted: sharedIntegers(1) };
    // The thread's meter keeps it within the budget. This limit is for a decoder that fails to report.
    const resourceLimits = { maxOldGenerationSizeMb: Math.max(256, (1.25 * budget.limit) / 2 ** 20) };
    this.#worker = new Worker(WORKER_FILE, { workerData: this.#shared, execArgv: [], resourceLimits });
    this.#host = new Host(env);
    this.#channel = channelOver(this.#worker, this.#host.calls);
    this.#worker.on('error', ({ name, code }: NodeJS.ErrnoException) =>
      log.error({ error: code ?? name }, 'the thread for large requests has failed'),
    );
    this.ended = new Promise((resolve) => {
      this.#worker.once('exit', () => {
        clearTimeout(this.#idle);
        this.#channel.close(DIED);
        this.#host.release(DIED);
        budget.parts[Holder.thread] = budget.parts[Holder.threadHeap] = 0;
        onExit();
        resolve();
      });
    });
  }

  async serve(call: Call, task: Task, trace: Trace, model: string | undefined): Promise<Outcome<unknown>> {
    const { deployment, cancellation } = call;
    if (cancellation.reason) throw cancellation.reason;
    const { cancelled, wanted } = this.#shared;
    const id = this.#nextId++;
    Atomics.store(cancelled, id % SLOTS, 0);
    Atomics.add(wanted, 0, 1);
    this.#tasks++;
    clearTimeout(this.#idle);
    this.#worker.ref();

    // The thread's own timers wait while it works.
    const limitMs = Math.min(
      longestWaitOf(deployment.settings, model),
      task.transport === 'grpc' ? task.timeoutMs : Infinity,
    );
    const stopTimer = this.env.clock.after(limitMs, () => cancellation.cancel(timedOut(limitMs)));
    const outcome = deferred<Outcome<unknown>>();
    cancellation.onCancel((reason) => {
      Atomics.store(cancelled, id % SLOTS, 1);
      this.#channel.tell('cancel', id, reason);
      outcome.reject(reason);
    });
    const { budget } = this.env;
    const isFirst = this.#tasks === 1;
    const begun = ++this.#begun;
    try {
      const held = new Account(budget);
      call.memory.keep(0);
      held.take(bytesIn(task));
      this.#host.bodies.set(id, held);
      giveAway(task.body);
      const serve = async () => this.#channel.call('serve', this.#numberOf(deployment), id, task, trace, budget.limit);
      serve()
        .finally(() => this.#host.calls.taken(id))
        .then(outcome.resolve, outcome.reject);
      const result = await outcome.promise;
      call.memory.takeOver(bytesIn(result.reply));
      // Its parts are spread over both threads, so only here does it show that it had the memory to itself.
      const wasAlone = isFirst && begun === this.#begun && budget.parts[Holder.main]! < budget.limit / 16;
      return wasAlone && isExhaustion(result.failure)
        ? { ...result, reply: undefined, failure: neverFits(budget.limit) }
        : result;
    } finally {
      stopTimer();
      Atomics.sub(wanted, 0, 1);
      if (--this.#tasks === 0) this.#rest(deployment.settings);
    }
  }

  end(): Promise<void> {
    this.isEnding = true;
    this.#worker.ref();
    this.#channel.tell('end');
    return this.ended;
  }

  #numberOf(deployment: Deployment): number {
    if (this.#numbers.has(deployment)) return this.#numbers.get(deployment)!;
    const own = this.#nextId++;
    this.#numbers.set(deployment, own);
    this.#host.deployments.set(own, deployment);
    const { settings, files, upstreams } = deployment;
    const identities = Object.fromEntries(Array.from(upstreams, ([name, { identity }]) => [name, identity]));
    this.#channel.tell('open', own, { settings, files, identities });
    void deployment.ended.promise.then(() => {
      this.#host.deployments.delete(own);
      this.#channel.tell('retire', own);
    });
    return own;
  }

  /** Its caches are its own, so it stays for as long as they may hold an answer. */
  #rest(settings: Settings): void {
    if (this.isEnding) return;
    const idleMs = Math.max(IDLE_MS, ...Object.values(settings.models).map(({ cache }) => cache?.ttl ?? 0));
    this.#worker.unref();
    this.#idle = setTimeout(
      () => (this.#host.isBusy ? this.#rest(settings) : this.end()),
      Math.min(idleMs, 2 ** 31 - 1),
    ).unref();
  }
}

/** How long a model may take with all of its fallbacks. Where the model is not known yet, the longest of any. */
function longestWaitOf(settings: Settings, name: string | undefined): number {
  if (name === undefined) return Math.max(...Object.keys(settings.models).map((each) => longestWaitOf(settings, each)));
  const { timeout, fallback } = settings.models[name]!;
  return timeout + (fallback === undefined ? 0 : longestWaitOf(settings, fallback));
}
