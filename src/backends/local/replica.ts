import { messageOf } from '../../core/errors.js';
import type { Replica } from '../../core/replica.js';
import type { Service } from '../../core/service.js';
import type { Signature } from '../../core/signature.js';
import type { LocalBackend } from '../../protocols/local.js';
import { fromWire, toWire } from './messages.js';
import { ModelThread } from './thread.js';

const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 30_000;

/** Loads a model on a worker thread. `onEvent` hears of what an operator should know, such as a restart. */
export async function openLocal(backend: LocalBackend, onEvent: (message: string) => void): Promise<LocalReplica> {
  try {
    const setup = await backend.setup();
    const start = () => new ModelThread(backend.runner, setup);
    const thread = start();
    const { signature, warnings, files } = await thread.loaded;
    for (const warning of warnings) onEvent(warning);
    return new LocalReplica(signature, files, thread, start, onEvent);
  } catch (error) {
    throw new Error(`cannot load ${backend.title}: ${messageOf(error)}`, { cause: error });
  }
}

/** Keeps one model thread alive until it is closed. */
class LocalReplica implements Replica {
  readonly #start: () => ModelThread;
  readonly #onEvent: (message: string) => void;
  #thread: ModelThread;
  #restart: NodeJS.Timeout | undefined;
  #backoffMs = FIRST_BACKOFF_MS;
  #closed = false;

  constructor(
    readonly signature: Signature,
    readonly files: readonly string[],
    thread: ModelThread,
    start: () => ModelThread,
    onEvent: (message: string) => void,
  ) {
    this.#thread = thread;
    this.#start = start;
    this.#onEvent = onEvent;
    void this.#watch(thread);
  }

  readonly infer: Service = async (request, { cancellation }) => {
    const job = {
      inputs: request.inputs.map((input) => toWire(input, 'copy')),
      outputs: request.outputs?.length ? [...new Set(request.outputs.map(({ name }) => name))] : undefined,
    };
    const outputs = await this.#thread.run(job, cancellation);
    return { outputs: outputs.map(fromWire) };
  };

  async describe(): Promise<Signature> {
    return this.signature;
  }

  ready(): Promise<boolean> {
    return this.healthy();
  }

  async healthy(): Promise<boolean> {
    return this.#thread.serving;
  }

  close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#restart);
    return this.#thread.close();
  }

  async #watch(thread: ModelThread): Promise<void> {
    const started = performance.now();
    const cause = await thread.loaded.then(() => thread.exited, messageOf);
    if (this.#closed) return;
    if (performance.now() - started > MAX_BACKOFF_MS) this.#backoffMs = FIRST_BACKOFF_MS;
    this.#onEvent(`the model's worker stopped (${cause}); starting another in ${this.#backoffMs} ms`);
    this.#restart = setTimeout(() => {
      this.#thread = this.#start();
      void this.#watch(this.#thread);
    }, this.#backoffMs).unref();
    this.#backoffMs = Math.min(this.#backoffMs * 2, MAX_BACKOFF_MS);
  }
}
