import { parse } from 'yaml';
import { z } from 'zod';
import { type Datatype, isDatatype } from '../../core/datatype.js';
import { messageOf } from '../../core/errors.js';
import type { InputSpec, Signature } from '../../core/signature.js';

const COLUMN_TYPES: Readonly<Record<string, Pick<InputSpec, 'datatype' | 'contentType'>>> = {
  boolean: { datatype: 'BOOL' },
  integer: { datatype: 'INT32' },
  long: { datatype: 'INT64' },
  float: { datatype: 'FP32' },
  double: { datatype: 'FP64' },
  string: { datatype: 'BYTES' },
  binary: { datatype: 'BYTES', contentType: 'base64' },
  datetime: { datatype: 'BYTES', contentType: 'datetime' },
};

function numpyDatatype(dtype: string): Datatype | undefined {
  if (/^(str|bytes)/.test(dtype)) return 'BYTES';
  const datatype = dtype.replace('float', 'fp').toUpperCase();
  return isDatatype(datatype) ? datatype : undefined;
}

const entry = z.object({
  type: z.string(),
  name: z.union([z.string(), z.number()]).nullish(),
  required: z.boolean().optional(),
  optional: z.boolean().optional(),
  'tensor-spec': z.object({ dtype: z.string(), shape: z.array(z.int()) }).optional(),
});

/** Each list is a string of JSON inside the YAML. */
const entries = z
  .string()
  .nullish()
  .transform((text, context): unknown => {
    try {
      return JSON.parse(text ?? '[]');
    } catch (error) {
      context.addIssue(`it is not JSON: ${messageOf(error)}`);
      return z.NEVER;
    }
  })
  .pipe(z.array(entry));

const mlmodel = z.object({
  flavors: z.record(z.string(), z.unknown(), 'it has no "flavors", so it is not an MLmodel file'),
  signature: z.object({ inputs: entries, outputs: entries }).nullish(),
  is_signature_from_type_hint: z.boolean().nullish(),
});

function toSpec({ type, name, required, optional, 'tensor-spec': tensor }: z.output<typeof entry>): InputSpec {
  const spec = { name: String(name ?? ''), optional: optional || required === false || undefined };
  if (tensor) return { ...spec, datatype: numpyDatatype(tensor.dtype), shape: tensor.shape };
  // A cell of any other type is a list or an object, which stays JSON.
  const known = Object.hasOwn(COLUMN_TYPES, type) ? COLUMN_TYPES[type] : undefined;
  return { ...spec, ...(known ?? { datatype: 'BYTES', contentType: 'pd_json' }), shape: [-1] };
}

/** Reads the signature out of an `MLmodel` file's text, or throws what is wrong with it. */
export function readMlmodel(text: string): Signature {
  const parsed = mlmodel.safeParse(parse(text) ?? {});
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  const { inputs = [], outputs = [] } = parsed.data.signature ?? {};
  // A model with type hints is handed the list under `inputs` as it is: of plain values, or of objects.
  const isHinted = parsed.data.is_signature_from_type_hint && inputs.length > 0;
  const isPlainList = isHinted && inputs.length === 1 && !inputs[0]!.name;
  return {
    inputs: inputs.map(toSpec),
    outputs: outputs.map(toSpec),
    table: inputs.length > 0 ? !isPlainList && inputs.every(({ type }) => type !== 'tensor') : undefined,
    form: isHinted ? (isPlainList ? 'inputs' : 'inputs-records') : undefined,
    anyName: inputs[0]?.type === 'tensor',
    platform: 'mlflow',
  };
}
