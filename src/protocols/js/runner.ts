// Runs in a worker.

import { readFileSync, statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import { cast } from '../../core/cast.js';
import { DATATYPES } from '../../core/datatype.js';
import { GatewayError, messageOf, quote, quoteAll } from '../../core/errors.js';
import type { OutputSpec, TensorSpec } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import type { Load } from '../local.js';
import { identityOf } from '../shared/identity.js';
import type { ModuleContext, ModuleFunction, ModuleTensor } from '../shared/module-api.js';
import { describe, tensorOf } from './values.js';

const tensor = { name: z.string(), datatype: z.enum(DATATYPES), shape: z.array(z.int().min(-1)) };
const exported = z.object({
  default: z.custom<ModuleFunction>((value) => typeof value === 'function', 'the default export has to be a function'),
  inputs: z.array(z.strictObject({ ...tensor, optional: z.boolean().optional() })).default([]),
  outputs: z
    .array(z.strictObject({ ...tensor, rowAxis: z.union([z.int().min(0), z.literal('none')]).optional() }))
    .default([]),
});

export const load: Load<string> = async (path) => {
  const module: unknown = await import(pathToFileURL(path).href).catch((error: unknown) => {
    throw new Error(accountOf(error));
  });
  const { data, error } = exported.safeParse({ ...(module as object) });
  if (!data) throw new Error(error.issues.map((issue) => `${issue.path.join('.')}: ${issue.message}`).join('; '));
  const { default: infer, inputs, outputs } = data;

  const files = [...importsOf(path)];

  return {
    signature: { inputs, outputs, anyName: true, platform: 'javascript' },
    warnings: [],
    files,
    identity: await identityOf(files),
    async run(tensors, _wanted, callModel) {
      const call: ModuleContext['call'] = async (model, given) =>
        byName(await callModel(String(model), tensorsOf(given, [], `gave ${describe(model)}`)));
      try {
        const results = tensorsOf(await infer(byName(tensors), { call }), outputs, 'returned');
        checkRows(results, outputs, tensors);
        return results;
      } catch (thrown) {
        if (thrown instanceof GatewayError) throw thrown;
        if (thrown instanceof Error && 'status' in thrown && thrown.status === 400)
          throw new GatewayError('bad_request', thrown.message, { origin: 'upstream' });
        throw failed(`threw ${accountOf(thrown)}`);
      }
    },
    // Its timers and sockets would keep the thread alive.
    close: async () => process.exit(),
  };
};

function byName(tensors: readonly Tensor[]): Record<string, ModuleTensor> {
  return Object.fromEntries(
    tensors.map((tensor) => {
      const { name, datatype, shape } = tensor;
      const { data } = datatype === 'FP16' || datatype === 'BF16' ? cast(tensor, 'FP32') : tensor;
      return [name, { datatype, shape, data } as ModuleTensor];
    }),
  );
}

function tensorsOf(given: unknown, specs: readonly TensorSpec[], verb: string): Tensor[] {
  const isRecord = typeof given === 'object' && given !== null && !(Symbol.iterator in given);
  const values = new Map(isRecord ? Object.entries(given) : []);
  if (values.size === 0) throw failed(`${verb} ${describe(given)}, not an object of tensors by name`);
  const names = specs.length > 0 ? specs.map(({ name }) => name) : [...values.keys()];
  if (names.length !== values.size || !names.every((name) => values.has(name)))
    throw failed(`${verb} ${quoteAll([...values.keys()])}, but declares ${quoteAll(names)}`);
  return names.map((name, at) => {
    try {
      return tensorOf(name, values.get(name), specs[at]);
    } catch (error) {
      throw failed(`${verb} ${quote(name)}, which ${messageOf(error)}`);
    }
  });
}

function checkRows(results: readonly Tensor[], specs: readonly OutputSpec[], inputs: readonly Tensor[]): void {
  for (const [at, { name, rowAxis }] of specs.entries()) {
    const rows = typeof rowAxis === 'number' ? results[at]!.shape[rowAxis] : undefined;
    if (rows === undefined || inputs.length === 0 || inputs.some(({ shape }) => shape[0] === rows)) continue;
    throw failed(
      `returned ${rows} rows of ${quote(name)} for ${inputs[0]!.shape[0]}, but its rowAxis promises one for each`,
    );
  }
}

function failed(what: string): GatewayError {
  return new GatewayError('model_failed', `the module ${what}`, { origin: 'upstream' });
}

/** An error and where it arose, without the folders of the machine. */
function accountOf(thrown: unknown): string {
  if (!(thrown instanceof Error)) return describe(thrown);
  const place = /^\s+at .*?(file:\S+:\d+):\d+\)?$/m.exec(thrown.stack ?? '')?.[1];
  return `${String(thrown).slice(0, 1000)}${place ? ` (${basename(place)})` : ''}`;
}

/** The module, and the files that it names by a relative path in an import, however deep. */
function importsOf(path: string, found = new Set<string>()): Set<string> {
  if (found.has(path) || !statSync(path, { throwIfNoEntry: false })?.isFile()) return found;
  found.add(path);
  for (const [, name] of readFileSync(path, 'utf8').matchAll(
    /\b(?:from|import|require)\s*\(?\s*['"](\.\.?\/[^'"]+)/g,
  )) {
    importsOf(resolve(dirname(path), name!), found);
  }
  return found;
}
