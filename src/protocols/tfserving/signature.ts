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
  const partOf = ({ inputs, outputs, method_name: method }: SignatureDef = {}) => ({
    inputs: toSpecs(inputs),
    outputs: toSpecs(outputs),
    method,
  });
  const { inputs, outputs } = partOf(definition);
  return {
    inputs,
    outputs,
    named: Object.fromEntries(Object.entries(definitions).map(([name, each]) => [name, partOf(each)])),
    unordered: true,
    table: false,
    versions: version === undefined ? undefined : [version],
    platform: 'tensorflow_savedmodel',
  };
}

/** A map has no order on the wire, and servers vary it from call to call. */
export function byKey([a]: readonly [string, unknown], [b]: readonly [string, unknown]): number {
  return a < b ? -1 : 1;
}

function toSpecs(infos: SignatureDef['inputs'] = {}): TensorSpec[] {
  return Object.entries(infos)
    .sort(byKey)
    .map(([name, { dtype, tensor_shape: shape }]) => ({
      name,
      datatype: findTfType(dtype)?.datatype,
      shape: !shape || shape.unknown_rank ? undefined : (shape.dim ?? []).map(({ size }) => Number(size)),
    }));
}

/** The default signature as the config shows it, and a TF Serving backend's others as they are. */
export function toSignatureDefs(signature: Signature) {
  const named = Object.entries(signature.named ?? {});
  const hasDefault = named.length === 0 || signature.inputs.length > 0;
  const method = signature.named?.[DEFAULT_SIGNATURE]?.method;
  const all = [...named, ...(hasDefault ? [[DEFAULT_SIGNATURE, { method, ...signature }] as const] : [])];
  return Object.fromEntries(all.map(([name, part]) => [name, toSignatureDef(part)]));
}

function toSignatureDef({ inputs, outputs, method = 'tensorflow/serving/predict' }: Signature & { method?: string }) {
  return {
    inputs: toInfos(inputs, 'inputs'),
    outputs: toInfos(outputs, 'outputs'),
    method_name: method,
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
