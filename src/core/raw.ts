import { bytesPerElement, type Datatype, type NumericData, type NumericDatatype, STORAGE } from './datatype.js';
import { badRequest } from './errors.js';
import { OBJECT_BYTES, spend } from './memory/meter.js';
import { isBytes, labelOf, type Tensor, type TensorData, withShape } from './tensor.js';

/** Little-endian elements as typed storage: a view where the alignment allows one, else a single copy. */
export function numericFromBytes(datatype: NumericDatatype, bytes: Uint8Array): NumericData {
  const width = bytesPerElement(datatype);
  const aligned = bytes.byteOffset % width === 0 ? bytes : new Uint8Array(bytes);
  return new STORAGE[datatype](aligned.buffer as ArrayBuffer, aligned.byteOffset, aligned.length / width);
}

/** The storage's own bytes, not copied. */
export function bytesOf(data: NumericData): Buffer {
  return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
}

/** Reads V2's raw encoding: little-endian elements, or for BYTES a uint32 length before each element. */
export function tensorFromRaw(name: string, datatype: Datatype, shape: readonly number[], raw: Buffer): Tensor {
  return withShape({ name, datatype, shape, data: dataFromRaw(name, datatype, raw) }, shape);
}

function dataFromRaw(name: string, datatype: Datatype, raw: Buffer): TensorData {
  if (datatype === 'BYTES') return splitPrefixed(name, raw);
  if (raw.length % bytesPerElement(datatype) !== 0) {
    throw badRequest(`${labelOf(name)} has ${raw.length} bytes, which is not a whole number of ${datatype} values`);
  }
  if (datatype === 'BOOL' && !areBits(raw)) {
    throw badRequest(`${labelOf(name)} is BOOL, so each of its bytes must be 0 or 1`);
  }
  return numericFromBytes(datatype, raw);
}

function areBits(raw: Buffer): boolean {
  let seen = 0;
  for (let at = 0; at < raw.length; at++) seen |= raw[at]!;
  return seen <= 1;
}

function splitPrefixed(name: string, raw: Buffer): Buffer[] {
  const elements: Buffer[] = [];
  for (let at = 0; at < raw.length; ) {
    const end = at + 4 <= raw.length ? at + 4 + raw.readUInt32LE(at) : Infinity;
    if (end > raw.length) {
      throw badRequest(`${labelOf(name)} is cut short in element ${elements.length}; each needs a 4-byte length first`);
    }
    spend(OBJECT_BYTES);
    elements.push(raw.subarray(at + 4, end));
    at = end;
  }
  return elements;
}

/** Writes V2's raw encoding. Numeric storage is not copied. */
export function rawOf({ data }: Tensor): Buffer {
  if (!isBytes(data)) return bytesOf(data);
  const length = data.reduce((size, element) => size + 4 + element.length, 0);
  spend(length);
  const raw = Buffer.allocUnsafe(length);
  let at = 0;
  for (const element of data) {
    at = raw.writeUInt32LE(element.length, at);
    at += element.copy(raw, at);
  }
  return raw;
}
