import { imageLayoutOf } from '../../codecs/image/layout.js';
import type { ModelView } from '../../core/catalog.js';
import type { NumericDatatype } from '../../core/datatype.js';
import { type Datatype, isDatatype } from '../../core/datatype.js';
import { attempt } from '../../core/errors.js';
import type { Signature } from '../../core/signature.js';
import { VERSION } from '../../core/version.js';
import { modelMetadata, type TensorMetadata } from '../shared/v2/model.js';
import { isKserve, isMlserver } from '../shared/v2/servers.js';

export const SERVER_METADATA = {
  name: 'tensorgate',
  version: VERSION,
  extensions: [
    'binary_tensor_data',
    'classification',
    'model_configuration',
    'model_repository',
    'parameters',
    'statistics',
  ],
} as const;

/** A model's metadata, with MLServer's mark for one whose inputs are the columns of a table. */
export function markedMetadata(model: ModelView, signature: Signature) {
  const { identity } = model;
  return {
    ...modelMetadata(model, signature),
    parameters: signature.table ? { content_type: 'pd' } : undefined,
    properties: identity === undefined ? undefined : { identity },
  };
}

type ConfigType = `TYPE_${NumericDatatype | 'STRING'}`;
export type ConfigTensor = {
  name: string;
  data_type: ConfigType;
  dims: readonly number[];
  optional?: boolean;
  format?: 'FORMAT_NONE' | 'FORMAT_NCHW' | 'FORMAT_NHWC';
};

export type ModelConfig = {
  readonly name: string;
  readonly platform: string;
  readonly backend: string;
  readonly max_batch_size: number;
  readonly input: readonly ConfigTensor[];
  readonly output: readonly ConfigTensor[];
  readonly sequence_batching?: Record<string, never>;
};

/** Reported where a model has a batch axis but no limit: the gateway cuts up whatever is too large. */
const UNLIMITED_BATCH = 65_536;

/** Triton's view of a model, in which a batch axis that all tensors share is left out of their `dims`. */
export function modelConfig(model: ModelView, signature: Signature): ModelConfig {
  const { name, platform, inputs, outputs } = modelMetadata(model, signature);
  const batched = inputs.length > 0 && [...inputs, ...outputs].every(({ shape }) => shape[0] === -1);
  const entry = ({ name, datatype, shape }: TensorMetadata): ConfigTensor => ({
    name,
    data_type: configType(datatype),
    dims: batched ? shape.slice(1) : shape,
  });
  const isOptional = (input: string) =>
    signature.inputs.some((spec) => spec.name === input && (spec.optional || spec.default !== undefined));
  return {
    name,
    // A client that sees an ensemble asks for its steps, which are not the gateway's to give.
    platform: platform === 'ensemble' ? '' : platform,
    backend: 'tensorgate',
    max_batch_size: batched ? (signature.maxRows ?? UNLIMITED_BATCH) : 0,
    input: inputs.map((input) => ({
      ...entry(input),
      optional: isOptional(input.name),
      format: formatOf(entry(input), input),
    })),
    output: outputs.map(entry),
    sequence_batching: signature.sequences ? {} : undefined,
  };
}

/** Triton's image clients lay their pixels out by it. */
function formatOf({ dims }: ConfigTensor, input: TensorMetadata): ConfigTensor['format'] {
  const axis = dims.length === 3 ? attempt(() => imageLayoutOf(input))?.channelAxis : undefined;
  return axis === 'first' ? 'FORMAT_NCHW' : axis === 'last' ? 'FORMAT_NHWC' : 'FORMAT_NONE';
}

function configType(datatype: Datatype): ConfigType {
  return `TYPE_${datatype === 'BYTES' ? 'STRING' : datatype}`;
}

export type IndexEntry = { name: string; version: string; state: 'READY' | 'UNAVAILABLE'; reason: string };

export async function repositoryIndex(models: readonly ModelView[], onlyReady: boolean): Promise<IndexEntry[]> {
  const entries = await Promise.all(
    models.map(async (model): Promise<IndexEntry> => {
      const { name, version } = model;
      if (await model.ready()) return { name, version, state: 'READY', reason: '' };
      return { name, version, state: 'UNAVAILABLE', reason: 'its backend is not ready' };
    }),
  );
  return entries.filter(({ state }) => !onlyReady || state === 'READY');
}

interface DescribedTensor {
  readonly name: string;
  readonly datatype: string;
  readonly shape?: readonly number[];
  readonly contentType?: string;
}

/** What a server says of itself and of a model, over either transport. */
export interface Description {
  readonly server?: Signature['server'];
  readonly versions?: readonly string[];
  readonly platform?: string;
  readonly contentType?: string;
  readonly inputs: readonly DescribedTensor[];
  readonly outputs: readonly DescribedTensor[];
  /** From Triton's model config. */
  readonly maxBatchSize?: number;
  readonly optionalInputs?: readonly string[];
  readonly sequences?: boolean;
}

export function toSignature(description: Description): Signature {
  const { server, versions, platform, contentType, inputs, outputs, maxBatchSize, optionalInputs } = description;
  const spec = ({ datatype, ...rest }: DescribedTensor) => ({
    ...rest,
    datatype: isDatatype(datatype) ? datatype : undefined,
  });
  return {
    inputs: inputs.map((input) => ({ ...spec(input), optional: optionalInputs?.includes(input.name) })),
    // With a batch size, Triton itself refuses an output whose first axis is not the batch.
    outputs: outputs.map((output) => (maxBatchSize ? { rowAxis: 0, ...spec(output) } : spec(output))),
    sequences: description.sequences || undefined,
    advisory: isMlserver({ server }) || isKserve({ server }),
    table: inputs.length > 0 ? contentType === 'pd' : undefined,
    maxRows: maxBatchSize || undefined,
    anyName: isMlserver({ server }),
    versions: versions ?? [],
    platform,
    server,
  };
}
