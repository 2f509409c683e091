import type { Json } from '../core/json.js';
import type { Signature } from '../core/signature.js';
import type { Tensor } from '../core/tensor.js';
import { jsonText } from '../json/write.js';
import { readItem } from '../protocols/shared/instances.js';

/** A config on its way to being printed or served. */
export interface Draft {
  readonly backends: DraftBackend[];
  readonly models: DraftModel[];
}

export interface DraftBackend {
  readonly name: string;
  readonly settings: Readonly<Record<string, string | boolean | undefined>>;
  readonly product?: string;
  readonly notes?: readonly string[];
}

export interface DraftModel {
  readonly name: string;
  readonly backend: string;
  readonly upstreamModel?: string;
  signature?: Signature;
  example?: Json;
}

export interface DraftOptions {
  readonly batching?: boolean;
}

/** A model's keys in the config. */
export function settingsOf({ backend, upstreamModel, signature, example }: DraftModel, { batching }: DraftOptions) {
  const inputs = example !== undefined && signature?.inputs.length === 0 ? inputsFor(example) : undefined;
  return { backend, upstreamModel, batching: batching || undefined, inputs, example };
}

/** The config as an object. */
export function configOf({ backends, models }: Draft, options: DraftOptions = {}): unknown {
  const config = {
    backends: new Map(backends.map(({ name, settings }) => [name, settings])),
    models: new Map(models.map((model) => [model.name, settingsOf(model, options)])),
  };
  return JSON.parse(jsonText(config));
}

/** YAML reads `3.0` as 3, which a server that wants floats may refuse. So where an example has one, its type is declared. */
function inputsFor(example: Json) {
  const { inputs } = readItem(example);
  const losesType = ({ datatype, data }: Tensor) =>
    datatype === 'FP64' && (data as Float64Array).every(Number.isInteger);
  if (!inputs.some(losesType)) return undefined;
  return inputs.map(({ name, datatype }) => ({
    name: name || 'input-0',
    datatype: datatype === 'FP64' ? datatype : undefined,
  }));
}
