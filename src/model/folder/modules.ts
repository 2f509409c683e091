import { join } from 'node:path';
import { z } from 'zod';
import { readSafetensor } from '../../codecs/arrays/safetensors.js';
import { modulesIn, readFolderJson } from '../../codecs/model-folder.js';
import type { Pooling } from '../../config/text-schema.js';
import { POOLINGS } from '../../config/text-schema.js';
import { cast } from '../../core/cast.js';
import { messageOf, quote } from '../../core/errors.js';
import { readNamedFileIfAny } from '../../core/files.js';
import type { Tensor } from '../../core/tensor.js';
import { sameShape } from '../../core/tensor.js';

/** The older form has a switch for each mode. Several are concatenated in this order. */
const SWITCHES: Readonly<Record<string, Pooling>> = {
  pooling_mode_cls_token: 'cls',
  pooling_mode_max_tokens: 'max',
  pooling_mode_mean_tokens: 'mean',
  pooling_mode_mean_sqrt_len_tokens: 'mean_sqrt_len_tokens',
  pooling_mode_weightedmean_tokens: 'weightedmean',
  pooling_mode_lasttoken: 'lasttoken',
};

const mode = z.enum(POOLINGS);
const poolingConfig = z.looseObject({
  pooling_mode: z.union([mode, z.array(mode).min(1)]).nullish(),
  include_prompt: z.boolean().default(true),
});

const denseConfig = z.object({
  in_features: z.int(),
  out_features: z.int(),
  activation_function: z.string().nullable().default('Tanh'),
  use_residual: z.literal(false).optional(),
});

const FUNCTIONS: Readonly<Record<string, (value: number) => number>> = {
  Identity: (value) => value,
  Tanh: Math.tanh,
  ReLU: (value) => Math.max(0, value),
  Sigmoid: (value) => 1 / (1 + Math.exp(-value)),
};

export interface Dense {
  /** `[out, in]`. */
  readonly weight: Tensor;
  readonly bias: Tensor | undefined;
  readonly activation: (value: number) => number;
}

/** What a sentence-transformers model does after its encoder. */
export interface Modules {
  readonly pooling: readonly Pooling[] | undefined;
  readonly poolsPrompt: boolean;
  readonly dense: readonly Dense[];
  readonly normalize: boolean;
}

/** A module that was passed over would give other vectors without a word, so any that is not known is an error. */
export function readModules(folder: string): Modules {
  const modules = modulesIn(folder) ?? [];
  const kinds = modules.map(({ kind }) => kind).filter((kind) => kind !== 'Dropout');
  const odd = kinds.find((kind) => !['Transformer', 'Pooling', 'Dense', 'Normalize'].includes(kind));
  if (odd !== undefined || !/^(Transformer(,Pooling(,Dense)*(,Normalize)?)?)?$/.test(kinds.join())) {
    const what = odd === undefined ? `the order ${kinds.join(', ')}` : `the module ${quote(odd)}`;
    throw new Error(
      `${join(folder, 'modules.json')}: ${what} cannot be honoured; only a Transformer, a Pooling, any Dense and a Normalize can`,
    );
  }
  const pathsOf = (wanted: string) =>
    modules.filter(({ kind }) => kind === wanted).map(({ path }) => join(folder, path));
  const [pooling] = pathsOf('Pooling').map((path) => required(path, poolingConfig));
  const switched = Object.keys(SWITCHES).flatMap((key) => (pooling?.[key] === true ? SWITCHES[key]! : []));
  return {
    pooling: pooling && [pooling.pooling_mode ?? (switched.length > 0 ? switched : ('mean' as const))].flat(),
    poolsPrompt: pooling?.include_prompt ?? true,
    dense: pathsOf('Dense').map(readDense),
    normalize: kinds.includes('Normalize'),
  };
}

function required<Schema extends z.ZodType>(path: string, schema: Schema): z.output<Schema> {
  const config = readFolderJson(path, 'config.json', schema);
  if (!config) throw new Error(`modules.json lists ${path}, which has no config.json`);
  return config;
}

function readDense(path: string): Dense {
  const config = required(path, denseConfig);
  const name = config.activation_function?.split('.').at(-1) ?? 'Identity';
  if (!Object.hasOwn(FUNCTIONS, name))
    throw new Error(`${path}: the Dense activation ${quote(name)} cannot be honoured`);
  const file = readNamedFileIfAny(join(path, 'model.safetensors'));
  if (!file) throw new Error(`the Dense module ${path} has no model.safetensors; save the model again to get one`);
  try {
    const [weight, bias] = ['linear.weight', 'linear.bias']
      .map((key) => readSafetensor(file, key))
      .map((each) => each && cast(each, 'FP32'));
    if (!weight || !sameShape(weight.shape, [config.out_features, config.in_features])) {
      throw new Error('it has no linear.weight of the sizes in config.json');
    }
    return { weight, bias, activation: FUNCTIONS[name]! };
  } catch (error) {
    throw new Error(`${join(path, 'model.safetensors')} cannot be read: ${messageOf(error)}`);
  }
}
