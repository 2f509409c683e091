import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type { InferenceSession } from 'onnxruntime-node';
import type { OnnxSettings } from '../../config/backend-schema.js';
import { badRequest, messageOf, quote, quoteAll } from '../../core/errors.js';
import type { InferRequest } from '../../core/inference.js';
import type { Replica } from '../../core/replica.js';
import type { Service } from '../../core/service.js';
import type { Signature } from '../../core/signature.js';
import { type PreparedModel, prepareModel } from '../../protocols/onnx/graph.js';
import { signatureOf } from '../../protocols/onnx/signature.js';
import { fromWire, toWire } from '../../protocols/onnx/tensors.js';
import { ModelThread } from './thread.js';

const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 30_000;

/** Loads a model on a worker thread. `onEvent` hears of what an operator should know, such as a restart. */
export async function openOnnx(settings: OnnxSettings, onEvent: (message: string) => void): Promise<Replica> {
  let thread: ModelThread | undefined;
  try {
    const model = await readModel(settings.path);
    // The bytes are kept, so that a new worker serves the same model even if the file has changed since.
    const start = () => new ModelThread(model.bytes, sessionOptions(settings));
    thread = start();
    return new OnnxReplica(signatureOf(await thread.loaded, model, onEvent), thread, start, onEvent);
  } catch (error) {
    await thread?.close();
    throw new Error(`cannot load the ONNX model ${settings.path}: ${messageOf(error)}`, { cause: error });
  }
}

async function readModel(path: string): Promise<PreparedModel> {
  const bytes = await readFile(path);
  try {
    return prepareModel(bytes);
  } catch (cause) {
    throw new Error('the file is cut short, or is not in ONNX format', { cause });
  }
}

function sessionOptions(settings: OnnxSettings): InferenceSession.SessionOptions {
  const { path, executionProviders, intraOpThreads, interOpThreads } = settings;
  return {
    executionProviders,
    ...(intraOpThreads && { intraOpNumThreads: intraOpThreads }),
    ...(interOpThreads && { interOpNumThreads: interOpThreads, executionMode: 'parallel' }),
    logSeverityLevel: 4,
    // A model loaded from bytes has no folder of its own in which to find external weights.
    extra: { session: { model_external_initializers_file_folder_path: dirname(resolve(path)) } },
  };
}

/** Keeps one model thread alive until it is closed. */
class OnnxReplica implements Replica {
  readonly #signature: Signature;
  readonly #outputs: readonly string[];
  readonly #start: () => ModelThread;
  readonly #onEvent: (message: string) => void;
  #thread: ModelThread;
  #restart: NodeJS.Timeout | undefined;
  #backoffMs = FIRST_BACKOFF_MS;
  #closed = false;

  constructor(signature: Signature, thread: ModelThread, start: () => ModelThread, onEvent: (message: string) => void) {
    this.#signature = signature;
    this.#outputs = signature.outputs.map((output) => output.name);
    this.#thread = thread;
    this.#start = start;
    this.#onEvent = onEvent;
    void this.#watch(thread);
  }

  readonly infer: Service = async (request, { cancellation }) => {
    const job = { inputs: request.inputs.map(toWire), outputs: this.#outputsFor(request) };
    const outputs = await this.#thread.run(job, cancellation);
    return { outputs: outputs.map(fromWire) };
  };

  async describe(): Promise<Signature> {
    return this.#signature;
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

  #outputsFor({ outputs }: InferRequest): readonly string[] {
    if (!outputs?.length) return this.#outputs;
    const names = [...new Set(outputs.map((output) => output.name))];
    const unknown = names.find((name) => !this.#outputs.includes(name));
    if (unknown === undefined) return names;
    throw badRequest(`the model has no output ${quote(unknown)}; it has ${quoteAll(this.#outputs)}`);
  }

  async #watch(thread: ModelThread): Promise<void> {
    const started = performance.now();
    const cause = await thread.loaded.then(() => thread.exited, messageOf);
    if (this.#closed) return;
    if (performance.now() - started > MAX_BACKOFF_MS) this.#backoffMs = FIRST_BACKOFF_MS;
    this.#onEvent(`the ONNX worker stopped (${cause}); starting another in ${this.#backoffMs} ms`);
    this.#restart = setTimeout(() => {
      this.#thread = this.#start();
      void this.#watch(this.#thread);
    }, this.#backoffMs).unref();
    this.#backoffMs = Math.min(this.#backoffMs * 2, MAX_BACKOFF_MS);
  }
}
