import { mappedBuffer } from './memory/mapped.js';
import { spend } from './memory/meter.js';

/** How each fixed-width datatype is stored. FP16 and BF16 hold bit patterns; BOOL holds 0 or 1. */
export const STORAGE = {
  BOOL: Uint8Array,
  UINT8: Uint8Array,
  UINT16: Uint16Array,
  UINT32: Uint32Array,
  UINT64: BigUint64Array,
  INT8: Int8Array,
  INT16: Int16Array,
  INT32: Int32Array,
  INT64: BigInt64Array,
  FP16: Uint16Array,
  BF16: Uint16Array,
  FP32: Float32Array,
  FP64: Float64Array,
} as const;

export type NumericDatatype = keyof typeof STORAGE;
export type Datatype = NumericDatatype | 'BYTES';
export type FloatDatatype = 'FP16' | 'BF16' | 'FP32' | 'FP64';
export type IntegerDatatype = Exclude<NumericDatatype, FloatDatatype>;

export type NumericData =
  | Uint8Array
  | Uint16Array
  | Uint32Array
  | BigUint64Array
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Float32Array
  | Float64Array;

export const DATATYPES: readonly Datatype[] = [...(Object.keys(STORAGE) as NumericDatatype[]), 'BYTES'];

/** The least and the greatest value. */
export const RANGE: Readonly<Record<IntegerDatatype, readonly [bigint, bigint]>> = {
  BOOL: [0n, 1n],
  UINT8: [0n, 2n ** 8n - 1n],
  UINT16: [0n, 2n ** 16n - 1n],
  UINT32: [0n, 2n ** 32n - 1n],
  UINT64: [0n, 2n ** 64n - 1n],
  INT8: [-(2n ** 7n), 2n ** 7n - 1n],
  INT16: [-(2n ** 15n), 2n ** 15n - 1n],
  INT32: [-(2n ** 31n), 2n ** 31n - 1n],
  INT64: [-(2n ** 63n), 2n ** 63n - 1n],
};

export function isDatatype(value: unknown): value is Datatype {
  return DATATYPES.includes(value as Datatype);
}

export function isFloat(datatype: Datatype): datatype is FloatDatatype {
  return datatype === 'FP32' || datatype === 'FP64' || datatype === 'FP16' || datatype === 'BF16';
}

export function bytesPerElement(datatype: NumericDatatype): number {
  return STORAGE[datatype].BYTES_PER_ELEMENT;
}

/** Zeroed storage for `count` elements. */
export function allocate(datatype: NumericDatatype, count: number): NumericData {
  const Storage = STORAGE[datatype];
  const bytes = count * Storage.BYTES_PER_ELEMENT;
  spend(bytes);
  const mapped = mappedBuffer(bytes);
  return mapped ? new Storage(mapped, 0, count) : new Storage(count);
}

/** What a datatype holds, as the mend in an error message. */
export function describeValues(datatype: Datatype): string {
  if (datatype === 'BYTES') return 'a string';
  if (datatype === 'BOOL') return 'true or false';
  if (isFloat(datatype)) return `a number within the range of ${datatype}`;
  return `a whole number from ${RANGE[datatype][0]} to ${RANGE[datatype][1]}`;
}

/** The narrowest of INT64 and FP64 that takes them all, unless they are alike. Undefined where text meets numbers. */
export function commonDatatype(datatypes: readonly (Datatype | undefined)[]): Datatype | undefined {
  const [first, ...others] = new Set(datatypes.filter((datatype) => datatype !== undefined));
  if (others.length === 0) return first;
  const all = [first!, ...others];
  return all.includes('BYTES') ? undefined : all.some(isFloat) ? 'FP64' : 'INT64';
}
