import { messageOf } from '../../core/errors.js';
import type { Parcel, Readiness, Receipt, Replica } from '../../core/replica.js';
import type { Context } from '../../core/service.js';
import type { Signature } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import type { LocalBackend } from '../../protocols/local.js';
import type { InstanceOptions, Run } from './instance.js';
import { Instance, workerDown } from './instance.js';
import type { Isolation } from './isolate.js';
import type { Description, Job, WireTensor } from './messages.js';
import { fromWire, toOwnWire } from './messages.js';

const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 30_000;

export interface LocalOptions {
  readonly isolation: Isolation;
  readonly instances: number;
}

export type NestedCall = (model: string, inputs: readonly Tensor[], context: Context) => Promise<readonly Tensor[]>;

/** Loads a model. `onEvent` hears of what an operator should know, such as a restart. */
export async function openLocal(
  backend: LocalBackend,
  { isolation, instances }: LocalOptions,
  onEvent: (message: string) => void,
  callModel: NestedCall,
): Promise<LocalReplica> {
  try {
    const { runner, stoppable: isUserCode = false } = backend;
    const options = { runner, isUserCode, onEvent, setup: await backend.setup() };
    const kind = isUserCode && isolation === 'thread' ? 'stoppable' : isolation;
    const replica = new LocalReplica({ ...options, isolation: kind }, callModel);
    await replica.open(instances);
    return replica;
  } catch (error) {
    throw new Error(`cannot load ${backend.title}: ${messageOf(error)}`, { cause: error });
  }
}

/** Deals a model's runs out to its instances, and keeps their number up until it is closed. */
class LocalReplica implements Replica<Job, readonly WireTensor[]> {
  description!: Description;
  readonly #waiting = new Set<Run>();
  readonly #wanted = new Set<Promise<unknown>>();
  readonly #instances = new Set<Instance>();
  /** Those that have been replaced, and are only finishing a slow run. */
  readonly #leaving = new Set<Instance>();
  #backoffMs = FIRST_BACKOFF_MS;
  #state: 'opening' | 'open' | 'closed' = 'opening';

  constructor(
    private readonly options: Omit<InstanceOptions, 'onChange'>,
    private readonly callModel: NestedCall,
  ) {}

  async open(count: number): Promise<void> {
    const loading = Array.from({ length: count }, () => this.#start().loaded);
    try {
      this.description = (await Promise.all(loading))[0]!;
    } catch (error) {
      await Promise.allSettled(loading);
      await this.close();
      throw error;
    }
    this.#state = 'open';
    for (const warning of this.description.warnings) this.options.onEvent(warning);
    for (const instance of this.#instances) void this.#watch(instance);
  }

  async send(
    { content: job }: Parcel<Job>,
    context: Context,
    timeoutMs: number,
  ): Promise<Receipt<readonly WireTensor[]>> {
    if (this.#state === 'closed' || this.#instances.size === 0) throw workerDown();
    const running = new Promise<readonly WireTensor[]>((resolve, reject) => {
      const call: Run['call'] = async (model, inputs) =>
        (await this.callModel(model, inputs.map(fromWire), context)).map(toOwnWire);
      const run: Run = { job, timeoutMs, budget: context.memory.budget, resolve, reject, call };
      this.#waiting.add(run);
      context.cancellation.onCancel((reason) => {
        this.#waiting.delete(run);
        run.skip?.();
        reject(reason);
      });
      this.#advance();
    });
    this.#wanted.add(running);
    try {
      const content = await running;
      context.memory.take(content.reduce((size, { raw }) => size + raw.length, 0));
      return { content };
    } finally {
      this.#wanted.delete(running);
    }
  }

  async describe(): Promise<Signature> {
    return this.description.signature;
  }

  ready(): Promise<boolean> {
    return this.healthy();
  }

  async healthy(): Promise<boolean> {
    return this.#state === 'open' && [...this.#instances].some(({ isReady }) => isReady);
  }

  async standings(): Promise<Readiness[]> {
    const isStuck = [...this.#instances].some(({ pace }) => pace === 'stuck');
    const fault = isStuck
      ? 'a run has outlasted its timeout, and is still going'
      : 'its worker has stopped, and is being started again';
    return [{ replica: 'in the gateway', fault: (await this.healthy()) ? undefined : fault }];
  }

  async close(): Promise<void> {
    this.#state = 'closed';
    await Promise.allSettled(this.#wanted);
    await Promise.all([...this.#instances, ...this.#leaving].map((instance) => instance.close()));
  }

  #start(): Instance {
    const instance = new Instance({ ...this.options, onChange: () => this.#advance() });
    this.#instances.add(instance);
    return instance;
  }

  #advance(): void {
    for (const run of this.#waiting) {
      let best: Instance | undefined;
      for (const each of this.#instances) if (each.hasRoom && (!best || each.runs < best.runs)) best = each;
      if (!best) {
        this.#replaceSlow();
        return;
      }
      this.#waiting.delete(run);
      best.take(run);
    }
  }

  /** Those who wait behind a run that never ends would run out of time with it, so they get another process. */
  #replaceSlow(): void {
    for (const instance of this.#instances) {
      if (instance.pace === 'fine' || !instance.canBeKilled || this.#state !== 'open') continue;
      this.#instances.delete(instance);
      this.#leaving.add(instance);
      instance.retire();
      void this.#watch(this.#start());
    }
  }

  async #watch(instance: Instance): Promise<void> {
    const startedAt = performance.now();
    const { cause, inRun } = await instance.loaded.then(
      () => instance.exited,
      (error: unknown) => ({ cause: messageOf(error), inRun: false }),
    );
    if (this.#leaving.delete(instance)) return;
    this.#instances.delete(instance);
    if (performance.now() - startedAt > MAX_BACKOFF_MS) this.#backoffMs = FIRST_BACKOFF_MS;
    // A death that a run brought about says nothing against the next process.
    const isBlameless = inRun && instance.canBeKilled;
    // Nor, the first time, does an error that user code left behind.
    const waitMs =
      isBlameless || (this.options.isUserCode && this.#backoffMs === FIRST_BACKOFF_MS) ? 0 : this.#backoffMs;
    if (!isBlameless) this.#backoffMs = Math.min(2 * this.#backoffMs, MAX_BACKOFF_MS);
    const restart = () => void (this.#state === 'open' && this.#watch(this.#start()));
    if (this.#state === 'open')
      this.options.onEvent(`the model's worker stopped (${cause}); starting another in ${waitMs} ms`);
    if (waitMs === 0) restart();
    else setTimeout(restart, waitMs).unref();
    if (this.#instances.size > 0) return;
    for (const run of this.#waiting) run.reject(workerDown());
    this.#waiting.clear();
  }
}
