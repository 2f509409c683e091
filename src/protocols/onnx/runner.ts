import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import type * as Ort from 'onnxruntime-node';
import { badRequest, messageOf, quote, quoteAll } from '../../core/errors.js';
import { discard } from '../../core/garbage.js';
import { isBytes, type Tensor } from '../../core/tensor.js';
import type { Load } from '../local.js';
import { identityOf } from '../shared/identity.js';
import type { OnnxSettings, OnnxSetup } from './backend.js';
import { runFailure, withoutSourcePaths } from './errors.js';
import { externalFilesOf } from './facts.js';
import type { PreparedModel } from './graph.js';
import { prepareModel } from './graph.js';
import { feedNameOf, partsOfSequence, sequenceOutputsOf } from './rewrites.js';
import { signatureOf } from './signature.js';
import { fromRuntime, fromSequence, toRuntime } from './tensors.js';

// Runs in a worker.

/** Each set of optional inputs that callers give needs a session of its own. This many are kept besides the first. */
const MAX_VARIANTS = 3;
const WORTH_FREEING = 2 ** 17;

export const load: Load<OnnxSetup> = async ({ settings, bytes }) => {
  const model = prepared(bytes);
  const ort = runtime();
  const folder = dirname(resolve(settings.path));
  const locations = externalFilesOf(model.graph);
  const open = (given: readonly string[]) =>
    ort.InferenceSession.create(model.bytesFor(given), {
      ...sessionOptions(settings),
      ...weightsIn(folder, locations),
    }).catch((error: unknown) => {
      throw new Error(withoutSourcePaths(messageOf(error)));
    });
  const plain = await open([]);
  const variants = new LRUCache<string, Ort.InferenceSession>({
    max: MAX_VARIANTS,
    fetchMethod: (given) => open(JSON.parse(given)),
    dispose: (session) => void session.release(),
  });

  const warnings: string[] = [];
  const signature = signatureOf(plain, model, (warning) => warnings.push(warning));
  const known = signature.outputs.map(({ name }) => name);
  const optional = model.optionalInputs.map(({ name }) => name);
  const sequences = sequenceOutputsOf(model.graph).map(({ name }) => name);

  async function run(inputs: readonly Tensor[], outputs: readonly string[] = known): Promise<Tensor[]> {
    const unknown = outputs.find((name) => !known.includes(name));
    if (unknown !== undefined) throw badRequest(`the model has no output ${quote(unknown)}; it has ${quoteAll(known)}`);
    if (signature.inputs.length === 0 && inputs.length > 0) throw badRequest('the model takes no inputs; send none');
    const given = optional.filter((name) => inputs.some((input) => input.name === name));
    const session = given.length === 0 ? plain : await variants.forceFetch(JSON.stringify(given));
    const feeds = inputs.map((input) => [
      given.includes(input.name) ? feedNameOf(input.name) : input.name,
      toRuntime(ort, input),
    ]);
    const fetches = outputs.flatMap((name) => (sequences.includes(name) ? partsOfSequence(name) : name));
    const results = await session.run(Object.fromEntries(feeds), fetches).catch((error: unknown) => {
      throw runFailure(messageOf(error));
    });
    // This thread makes so little other garbage that it would keep them for long.
    for (const { data } of inputs)
      if (!isBytes(data) && data.byteLength >= WORTH_FREEING) discard(data.buffer as ArrayBuffer);
    const tensorOf = (name: string) => fromRuntime(name, results[name]!);
    return outputs.map((name) =>
      sequences.includes(name) ? fromSequence(name, partsOfSequence(name).map(tensorOf)) : tensorOf(name),
    );
  }

  async function close(): Promise<void> {
    variants.clear();
    await plain.release();
  }

  const files = locations.map((location) => join(folder, location));
  return { signature, warnings, files, identity: await identityOf([bytes, ...files]), run, close };
};

/** The runtime follows no link to a file of weights, and a Hugging Face cache has nothing else. Those are read here. */
function weightsIn(folder: string, locations: readonly string[]): Ort.InferenceSession.SessionOptions {
  const isLinked = (location: string): boolean => {
    const file = resolve(folder, location);
    return (
      !relative(folder, file).startsWith('..') &&
      existsSync(file) &&
      realpathSync(file) !== join(realpathSync(folder), location)
    );
  };
  return {
    // A model loaded from bytes has no folder of its own.
    extra: { session: { model_external_initializers_file_folder_path: folder } },
    ...(locations.some(isLinked) && {
      externalData: locations.filter(isLinked).map((path) => ({ path, data: readFileSync(join(folder, path)) })),
    }),
  };
}

function prepared(bytes: Uint8Array): PreparedModel {
  try {
    return prepareModel(bytes);
  } catch (cause) {
    throw new Error('the file is cut short, or is not in ONNX format', { cause });
  }
}

function runtime(): typeof Ort {
  // Where Node has Float16Array, the runtime wraps FP16 inputs in one, which its own binding then reads as empty.
  Reflect.deleteProperty(globalThis, 'Float16Array');
  // Not import(), which may need the main thread while that waits for this one to leave the runtime.
  const ort = createRequire(import.meta.url)('onnxruntime-node') as typeof Ort;
  // The runtime would print to stderr, past the logger, and its errors quote their input.
  ort.env.logLevel = 'fatal';
  return ort;
}

function sessionOptions(settings: OnnxSettings): Ort.InferenceSession.SessionOptions {
  const { executionProviders, intraOpThreads, interOpThreads } = settings;
  return {
    executionProviders,
    ...(intraOpThreads && { intraOpNumThreads: intraOpThreads }),
    ...(interOpThreads && { interOpNumThreads: interOpThreads, executionMode: 'parallel' }),
    logSeverityLevel: 4,
  };
}
