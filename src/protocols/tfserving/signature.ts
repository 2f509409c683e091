import { badRequest, quote, quoteAll } from '../../core/errors.js';
import type { Selector, Signature, TensorSpec } from '../../core/signature.js';
import { findTfType, tfTypeOf } from '../shared/messages/tensor-proto.js';

// TensorFlow's SignatureDef, in the field names that its JSON form and its gRPC form share.

export const DEFAULT_SIGNATURE = 'serving_default';

type TensorInfo = {
  readonly dtype: string;
  readonly tensor_shape?: {
    readonly dim?: readonly { readonly size: string | number; readonly name?: string }[];
    readonly unknown_rank?: boolean;
  } | null;
  readonly name?: string;
};

export type SignatureDef = {
  readonly inputs?: Readonly<Record<string, TensorInfo>>;
  readonly outputs?: Readonly<Record<string, TensorInfo>>;
  readonly method_name?: string;
};

/** The core form leaves the default signature's name out. */
export function signatureNameOf(name: string | undefined): string | undefined {
  return name === '' || name === DEFAULT_SIGNATURE ? undefined : name;
}

export function toSignature(
  definitions: Readonly<Record<string, SignatureDef>>,
  { signatureName }: Selector,
  version: string | undefined,
): Signature {
  const definition = Object.entries(definitions).find(([name]) => name === (signatureName ?? DEFAULT_SIGNATURE))?.[1];
  if (!definition && signatureName !== undefined) {
    const names = Object.keys(definitions).filter((name) => !name.startsWith('__'));
    throw badRequest(`the model has no signature ${quote(signatureName)}; it has ${quoteAll(names)}`);
  }
  return {
    inputs: toSpecs(definition?.inputs),
    outputs: toSpecs(definition?.outputs),
    table: false,
    versions: version === undefined ? undefined : [version],
    platform: 'tensorflow_savedmodel',
  };
}

function toSpecs(infos: SignatureDef['inputs'] = {}): TensorSpec[] {
  return Object.entries(infos).map(([name, { dtype, tensor_shape: shape }]) => ({
    name,
    datatype: findTfType(dtype)?.datatype,
    shape: !shape || shape.unknown_rank ? undefined : (shape.dim ?? []).map(({ size }) => Number(size)),
  }));
}

export function toSignatureDef({ inputs, outputs }: Signature) {
  return {
    inputs: toInfos(inputs, 'inputs'),
    outputs: toInfos(outputs, 'outputs'),
    method_name: 'tensorflow/serving/predict',
  };
}

function toInfos(specs: readonly TensorSpec[], unnamed: string) {
  return Object.fromEntries(
    specs.map(({ name, datatype, shape }) => [
      name || unnamed,
      {
        dtype: datatype ? tfTypeOf(datatype).name : ('DT_INVALID' as const),
        tensor_shape: { dim: (shape ?? []).map((size) => ({ size: String(size), name: '' })), unknown_rank: !shape },
        name: `${name || unnamed}:0`,
      },
    ]),
  );
}
