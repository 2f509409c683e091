import { bytesPerElement, isFloat, type NumericDatatype } from '../../core/datatype.js';
import { badRequest, GatewayError } from '../../core/errors.js';
import { tensorFromRaw } from '../../core/raw.js';
import { positionOf, type Tensor } from '../../core/tensor.js';

/** The most arrays in one npz or ndlist. */
const MAX_ARRAYS = 10_000;

const SWAPS: Readonly<Record<number, 'swap16' | 'swap32' | 'swap64'>> = { 2: 'swap16', 4: 'swap32', 8: 'swap64' };

/** Whole elements in either byte order. Aligned little-endian ones are not copied. */
export function numericTensor(
  name: string,
  datatype: NumericDatatype,
  shape: readonly number[],
  bytes: Buffer,
  bigEndian: boolean,
): Tensor {
  const swap = bigEndian ? SWAPS[bytesPerElement(datatype)] : undefined;
  return tensorFromRaw(name, datatype, shape, swap ? Buffer.from(bytes)[swap]() : bytes);
}

export function checkArrayCount(count: number): void {
  if (count > MAX_ARRAYS)
    throw new GatewayError('too_large', `the body declares ${count} arrays; at most ${MAX_ARRAYS}`);
}

/** A float's null is written as NaN. Any other would pass for 0 or an empty string. */
export function checkNoNulls({ name, datatype, shape, nulls }: Tensor, format: string): void {
  const index = nulls && !isFloat(datatype) ? nulls.indexOf(1) : -1;
  if (index < 0) return;
  throw badRequest(`${positionOf(name, shape, index)} is null, which ${format} cannot carry in ${datatype}; use JSON`);
}
