import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import type * as Ort from 'onnxruntime-node';
import { badRequest, messageOf, quote, quoteAll } from '../../core/errors.js';
import type { Load } from '../local.js';
import type { OnnxSettings, OnnxSetup } from './backend.js';
import { runFailure, withoutSourcePaths } from './errors.js';
import type { PreparedModel } from './graph.js';
import { prepareModel } from './graph.js';
import { signatureOf } from './signature.js';
import { fromRuntime, toRuntime } from './tensors.js';

// Runs in a worker.

export const load: Load<OnnxSetup> = async ({ settings, bytes }) => {
  const model = prepared(bytes);
  const ort = runtime();
  const session = await ort.InferenceSession.create(model.bytes, sessionOptions(settings)).catch((error: unknown) => {
    throw new Error(withoutSourcePaths(messageOf(error)));
  });
  const warnings: string[] = [];
  const signature = signatureOf(session, model, (warning) => warnings.push(warning));
  const known = signature.outputs.map(({ name }) => name);
  return {
    signature,
    warnings,
    async run(inputs, outputs = known) {
      const unknown = outputs.find((name) => !known.includes(name));
      if (unknown !== undefined)
        throw badRequest(`the model has no output ${quote(unknown)}; it has ${quoteAll(known)}`);
      const feeds = Object.fromEntries(inputs.map((input) => [input.name, toRuntime(ort, input)]));
      const results = await session.run(feeds, outputs).catch((error: unknown) => {
        throw runFailure(messageOf(error));
      });
      return outputs.map((name) => fromRuntime(name, results[name]!));
    },
    close: () => session.release(),
  };
};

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
