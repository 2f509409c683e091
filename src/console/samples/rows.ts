import { type Datatype, isFloat, RANGE } from '../../core/datatype.js';
import { type Json, JsonNumber, type JsonObject } from '../../core/json.js';
import type { InputSpec, Signature } from '../../core/signature.js';
import { elementCount } from '../../core/tensor.js';
import { SIDE_INPUT, sampleText, scatter } from './values.js';

export interface RowOptions {
  /** Multiplies the range of the numbers, which is 0 to 8. */
  readonly scale?: number;
  /** The size of each dimension that the signature leaves open. */
  readonly length?: number;
}

/** A larger row is of no use as a sample. */
const MAX_ELEMENTS = 2_000_000;

/**
 * One row for a model, keyed by input or column name and with no batch axis; undefined where the signature says too
 * little. Variant 0 is the plainest row. The others differ from each other, and follow no order.
 */
export function sampleRow(signature: Signature, variant: number, options: RowOptions = {}): JsonObject | undefined {
  const required = signature.inputs.filter(({ optional }) => !optional);
  const specs = required.length > 0 ? required : signature.inputs;
  const row = new Map<string, Json>();
  let drawn = 0;
  for (const [at, spec] of specs.entries()) {
    const next = (): Json => sampleValue(spec, variant === 0 ? undefined : scatter(variant, drawn++), options.scale);
    if (typeof spec.columns === 'object') {
      for (const column of spec.columns) row.set(column, next());
      continue;
    }
    const shape = rowShape(spec, signature, options.length);
    if (!shape || elementCount(shape) > MAX_ELEMENTS || spec.contentType === 'pd_json') return undefined;
    row.set(spec.name || (specs.length > 1 ? String(at) : 'input'), nest(shape, next));
  }
  return row.size > 0 ? row : undefined;
}

function rowShape({ shape, datatype }: InputSpec, { table }: Signature, length?: number): number[] | undefined {
  if (!shape) return datatype === 'BYTES' || (datatype && table) ? [] : undefined;
  const row = shape[0] === -1 || shape[0] === 1 ? shape.slice(1) : shape;
  // Several open dimensions suggest an image, which has to survive a few halvings.
  const open = row.filter((size) => size === -1).length > 1 ? 32 : 4;
  return row.map((size) => (size === -1 ? (length ?? open) : size));
}

function nest([size, ...rest]: readonly number[], next: () => Json): Json {
  return size === undefined ? next() : Array.from({ length: size }, () => nest(rest, next));
}

/** `draw` is from 0 to 1, or undefined for the plainest value. */
function sampleValue({ name, datatype = 'FP64', contentType }: InputSpec, draw: number | undefined, scale = 1): Json {
  if (datatype === 'BYTES') return sampleString(contentType, draw);
  if (SIDE_INPUT.test(name)) return constant(datatype, /mask/i.test(name) ? 1 : 0);
  if (draw === undefined) return constant(datatype, 1);
  if (datatype === 'BOOL') return draw < 0.5;
  if (isFloat(datatype)) return new JsonNumber((draw * 8 * scale).toFixed(scale < 1 ? 4 : 2));
  const choices = Math.min(Math.max(2, 8 * scale), Number(RANGE[datatype][1]));
  return new JsonNumber(String(Math.floor(draw * choices)));
}

function constant(datatype: Datatype, value: 0 | 1): Json {
  if (datatype === 'BOOL') return value === 1;
  return new JsonNumber(value.toFixed(isFloat(datatype) ? 1 : 0));
}

function sampleString(contentType: string | undefined, draw: number | undefined): string {
  if (contentType === 'datetime') {
    return new Date(Date.UTC(2024, 0, 1, 12, Math.floor((draw ?? 0) * 500_000))).toISOString().slice(0, 19);
  }
  const text = draw === undefined ? 'hello' : sampleText(draw);
  return contentType === 'base64' ? Buffer.from(text).toString('base64') : text;
}
