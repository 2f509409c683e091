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
});

function toSpec({ type, name, required, optional, 'tensor-spec': tensor }: z.output<typeof entry>): InputSpec {
  const spec = { name: String(name ?? ''), optional: optional || required === false || undefined };
  if (tensor) return { ...spec, datatype: numpyDatatype(tensor.dtype), shape: tensor.shape };
  // A cell of any other type is a list or an object, which goes as it comes.
  return Object.hasOwn(COLUMN_TYPES, type) ? { ...spec, ...COLUMN_TYPES[type], shape: [-1] } : spec;
}

/** Reads the signature out of an `MLmodel` file's text, or throws what is wrong with it. */
export function readMlmodel(text: string): Signature {
  const parsed = mlmodel.safeParse(parse(text) ?? {});
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  const { inputs = [], outputs = [] } = parsed.data.signature ?? {};
  return {
    inputs: inputs.map(toSpec),
    outputs: outputs.map(toSpec),
    table: inputs.length > 0 ? inputs.every(({ type }) => type !== 'tensor') : undefined,
    anyName: inputs[0]?.type === 'tensor',
    platform: 'mlflow',
  };
}
