import type { Writable } from '../../../codecs/json/write.js';
import { isFloat, RANGE } from '../../../core/datatype.js';
import type { InputSpec, TensorSpec } from '../../../core/signature.js';
import { elementCount, formatShape } from '../../../core/tensor.js';

// JSON Schemas for tensors, in the spellings that the protocols share.

export type Schema = { readonly [keyword: string]: Writable | undefined };

export const ANYTHING: Schema = {};

export function listOf(items: Schema, size = -1): Schema {
  return { type: 'array', items, ...(size >= 0 && { minItems: size, maxItems: size }) };
}

export function anyOf(schemas: readonly Schema[]): Schema {
  return schemas.length === 1 ? schemas[0]! : { anyOf: schemas };
}

/** An object that needs all of these properties. */
export function objectOf(properties: Readonly<Record<string, Schema>>): Schema {
  return { type: 'object', properties, required: Object.keys(properties) };
}

/** An object with a property per spec, in their order. */
export function byName<Spec extends InputSpec>(specs: readonly Spec[], schemaOf: (spec: Spec) => Schema): Schema {
  const required = specs.filter(({ optional }) => !optional).map(({ name }) => name);
  return {
    type: 'object',
    properties: new Map(specs.map((spec) => [spec.name, schemaOf(spec)])),
    required: required.length > 0 ? required : undefined,
  };
}

export function element({ datatype, contentType }: TensorSpec): Schema {
  if (datatype === undefined || contentType === 'pd_json') return ANYTHING;
  if (datatype === 'BYTES') return { type: 'string' };
  if (datatype === 'BOOL') return { type: 'boolean' };
  if (isFloat(datatype)) return { type: 'number', format: datatype === 'FP64' ? 'double' : 'float' };
  const [minimum, maximum] = RANGE[datatype];
  // Most readers hold numbers as doubles, in which the 64-bit limits are wrong.
  return { type: 'integer', format: datatype.toLowerCase(), ...(maximum < 2n ** 53n && { minimum, maximum }) };
}

/** The whole tensor, as nested lists. */
export function whole(spec: TensorSpec): Schema {
  return nestedAs(spec, spec.shape);
}

/** What one item holds of it: a row, or all of it where its first dimension is fixed above 1. */
export function perItem(spec: TensorSpec): Schema {
  return (spec.shape?.[0] ?? -1) > 1 ? whole(spec) : row(spec);
}

/** One entry along its first dimension. */
export function row(spec: TensorSpec): Schema {
  const inner = spec.shape?.slice(1);
  const schema = nestedAs(spec, inner);
  // `[N]` and `[N,1]` bind to each other.
  return inner?.length === 1 && inner[0] === 1 ? anyOf([element(spec), schema]) : schema;
}

function nestedAs(spec: TensorSpec, shape: readonly number[] | undefined): Schema {
  const description = [spec.datatype, spec.shape && formatShape(spec.shape)].filter(Boolean).join(' ') || undefined;
  return { description, ...shape?.reduceRight(listOf, element(spec)) };
}

/** Tensors under their names, or one of them bare where no other is needed. */
export function namedOrBare(specs: readonly InputSpec[], schemaOf: (spec: InputSpec) => Schema): Schema {
  if (specs.length === 0) return ANYTHING;
  const required = specs.filter(({ optional }) => !optional);
  const bare = required.length === 1 ? required : required.length === 0 ? specs : [];
  return anyOf([...bare.map(schemaOf), byName(specs, schemaOf)]);
}

/** A caller may get only some of a model's outputs. */
export function allOptional(outputs: readonly TensorSpec[]): InputSpec[] {
  return outputs.map((spec) => ({ optional: true, ...spec }));
}

/** An answer in which the backend's own layout may come through, so that only its frame is known. */
export function framed(properties: Readonly<Record<string, Schema>>): () => Schema {
  return () => ({ type: 'object', properties });
}

/** V2's `inputs` or `outputs`. */
export function v2Tensors(specs: readonly TensorSpec[]): Schema {
  return listOf(anyOf((specs.length > 0 ? specs : [{ name: '' }]).map(v2Tensor)));
}

function v2Tensor(spec: TensorSpec): Schema {
  const { name, datatype, shape } = spec;
  const size = (declared: number): Schema => (declared < 0 ? { type: 'integer', minimum: 0 } : { const: declared });
  return objectOf({
    name: name === '' ? { type: 'string' } : { const: name },
    datatype: datatype ? { const: datatype } : { type: 'string' },
    shape: shape?.length
      ? { ...listOf(size(-1), shape.length), prefixItems: shape.map(size) }
      : listOf(size(-1), shape?.length),
    data: listOf(element(spec), shape && !shape.includes(-1) ? elementCount(shape) : -1),
  });
}
