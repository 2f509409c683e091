import type { Datatype, NumericData } from './datatype.js';
import { badRequest, quote } from './errors.js';
import { fromHalf } from './half.js';
import type { JsonObject } from './json.js';

export type TensorData = NumericData | readonly Buffer[];

/** Flat, row-major typed storage with a shape. Tensors are never changed once made, so they share storage freely. */
export interface Tensor {
  /** Empty where the payload gave none. */
  readonly name: string;
  readonly datatype: Datatype;
  readonly shape: readonly number[];
  readonly data: TensorData;
  /** V2's tensor-level parameters, such as MLServer's `content_type`. */
  readonly parameters?: JsonObject;
  /** What each BYTES element is, where it is not plain text: `JSON_ROWS`, `BINARY` or a document's own type. */
  readonly mediaType?: string;
  /** 1 for each element that was null or an empty cell; absent if none was. Its slot holds NaN, 0 or no bytes. */
  readonly nulls?: Uint8Array;
  /** Present while `datatype` is only a guess from the spelling of the values. */
  readonly untyped?: Untyped;
}

/** The text behind a guessed tensor, from which a declared datatype is read without a detour through the guess. */
export interface Untyped {
  /** The values as `datatype`, under `name`; or a 400 that gives the position of the first one that does not fit. */
  as(datatype: Datatype, name: string): Tensor;
  /** Rows of equal length as one unnamed, separately guessed tensor per position; otherwise undefined. */
  columns?(): Tensor[] | undefined;
  /** Each row as the JSON text that it was sent in. */
  rows?(name: string): Tensor;
}

/** Each element is the JSON text of one row. */
export const JSON_ROWS = 'application/json';
/** Bytes that came as base64 or with no type of their own, and must not be taken for text. */
export const BINARY = 'application/octet-stream';

export const MAX_RANK = 32;

export function isBytes(data: TensorData): data is readonly Buffer[] {
  return Array.isArray(data);
}

export function isAllNull({ nulls }: Tensor): boolean {
  return nulls !== undefined && !nulls.includes(0);
}

export function elementCount(shape: readonly number[]): number {
  let count = 1;
  for (const size of shape) count *= size;
  return count;
}

export function byteSize({ data }: Tensor): number {
  if (!isBytes(data)) return data.byteLength;
  let size = 0;
  for (const element of data) size += element.length + 4;
  return size;
}

export function totalSize(tensors: readonly Tensor[]): number {
  return tensors.reduce((sum, tensor) => sum + byteSize(tensor), 0);
}

export function sameShape(a: readonly number[], b: readonly number[]): boolean {
  if (a.length !== b.length) return false;
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

/** Whether two declared shapes can be those of one tensor. -1 is any size. */
export function shapesAgree(a: readonly number[], b: readonly number[]): boolean {
  return a.length === b.length && a.every((size, axis) => size === b[axis] || size === -1 || b[axis] === -1);
}

/** `shape`, which was declared as `from`, in the form `to`. Variable sizes carry over in order, and a last one is what fits. */
export function reshaped(
  shape: readonly number[],
  from: readonly number[] | undefined,
  to: readonly number[],
): readonly number[] | undefined {
  const free = shape.filter((_, axis) => (from?.[axis] ?? -1) === -1);
  const last = to.lastIndexOf(-1);
  const known = to.map((size, axis) => (size !== -1 ? size : axis === last ? 1 : (free.shift() ?? 1)));
  const sizes = last < 0 ? known : known.with(last, Math.floor(elementCount(shape) / elementCount(known)) || 0);
  return elementCount(sizes) === elementCount(shape) ? sizes : undefined;
}

export function formatShape(shape: readonly number[]): string {
  return `[${shape.join(',')}]`;
}

/** A tensor's name for error messages. */
export function labelOf(name: string): string {
  return name === '' ? 'the tensor' : quote(name);
}

/** An element's place for error messages, such as `"x"[2][1]`. */
export function positionOf(name: string, shape: readonly number[], index: number): string {
  let position = '';
  for (let axis = shape.length - 1, rest = index; axis >= 0; axis--) {
    position = `[${rest % shape[axis]!}]${position}`;
    rest = Math.floor(rest / shape[axis]!);
  }
  return name === '' ? `element ${position}`.trim() : quote(name) + position;
}

/** The value of a numeric element, with 16-bit floats decoded. */
export function numberAt({ datatype, data }: Tensor, index: number): number | bigint {
  const stored = (data as NumericData)[index]!;
  return datatype === 'FP16' || datatype === 'BF16' ? fromHalf(stored as number, datatype) : stored;
}

/** An empty tensor costs no bytes to send, yet its other dimensions would be walked when it is written nested. */
const MAX_EMPTY_EXTENT = 1_000_000;

/** Checks a shape that a payload declares, before any memory is spent on it. */
export function checkShape(name: string, shape: readonly number[]): void {
  if (shape.length > MAX_RANK) throw badRequest(`${labelOf(name)} has ${shape.length} dimensions; at most ${MAX_RANK}`);
  if (!shape.every((size) => Number.isSafeInteger(size) && size >= 0)) {
    throw badRequest(`${labelOf(name)} has shape ${formatShape(shape)}; each size must be a whole number, 0 or more`);
  }
  if (shape.includes(0) && elementCount(shape.filter((size) => size > 0)) > MAX_EMPTY_EXTENT) {
    throw badRequest(`${labelOf(name)} is empty, so the sizes in its shape ${formatShape(shape)} are too large`);
  }
}

/**
 * Gives flat data the shape that its payload declares, or refuses. One -1 stands for whatever size fits.
 * Many clients and servers label a list of strings with its byte or character length; that is repaired.
 */
export function withShape(tensor: Tensor, declared: readonly number[]): Tensor {
  const { name, data } = tensor;
  const free = declared.indexOf(-1);
  const fitted = data.length / -elementCount(declared);
  const shape = free >= 0 && Number.isInteger(fitted) && fitted >= 0 ? declared.with(free, fitted) : declared;
  checkShape(name, shape);
  if (elementCount(shape) === data.length) return { ...tensor, shape };
  if (isBytes(data) && shape.length === 1 && textLengths(data).includes(shape[0]!)) {
    return { ...tensor, shape: [data.length] };
  }
  throw badRequest(
    `${labelOf(name)} has shape ${formatShape(shape)}, which needs ${elementCount(shape)} values, ` +
      `but its data has ${data.length}; make the shape match the data`,
  );
}

/** The total length in bytes, in UTF-16 units and in code points. */
function textLengths(data: readonly Buffer[]): number[] {
  const bytes = Buffer.concat(data);
  const codePoints = bytes.reduce((count, byte) => count + Number((byte & 0xc0) !== 0x80), 0);
  return [bytes.length, bytes.toString().length, codePoints];
}

/** One opaque body or part, as the single element of a BYTES tensor. */
export function documentTensor(name: string, bytes: Buffer, mediaType?: string): Tensor {
  return { name, datatype: 'BYTES', shape: [1], data: [bytes], mediaType };
}
