import { store } from '../../core/cast.js';
import { type IntegerDatatype, type NumericData, type NumericDatatype, RANGE } from '../../core/datatype.js';
import { type PackedNumbers, Tokens } from './packed.js';
import { HUGE_TOKEN, LONG_TOKEN } from './read-number.js';
import { isNearTie, provesExact, storeToken } from './store-token.js';

/**
 * Stores a packed list from `data[at]` on, and returns the index of the first number that does not fit, or -1.
 * The doubles settle nearly every number; the spelling is looked up for the rest.
 */
export function storePacked(data: NumericData, at: number, datatype: NumericDatatype, list: PackedNumbers): number {
  let tokens: Tokens | undefined;
  for (let index = 0; ; index++) {
    index = storeRun(data, at, datatype, list, index);
    if (index === list.count) return -1;
    tokens ??= new Tokens(list);
    const value = list.source.values[list.offset + index]!;
    const fits =
      Number.isNaN(value) || provesExact(value, tokens.lengthAt(index))
        ? store(data, at + index, datatype, value)
        : storeToken(data, at + index, datatype, tokens.at(index));
    if (!fits) return index;
  }
}

/** Stores numbers from index `from` on, and returns the index of the first that its double does not settle. */
function storeRun(data: NumericData, at: number, datatype: NumericDatatype, list: PackedNumbers, from: number): number {
  if (datatype === 'FP32') return storeSingles(data as Float32Array, at, list, from);
  if (datatype === 'FP64') return storeDoubles(data as Float64Array, at, list, from);
  if (datatype === 'FP16' || datatype === 'BF16') {
    const { values } = list.source;
    for (let index = from; index < list.count; index++) {
      const value = values[list.offset + index]!;
      if (!Number.isFinite(value) || isNearTie(value, datatype)) return index;
      if (!store(data, at + index, datatype, value)) return index;
    }
    return list.count;
  }
  return list.spelling & LONG_TOKEN ? from : storeIntegers(data, at, datatype, list, from);
}

function storeSingles(data: Float32Array, at: number, list: PackedNumbers, from: number): number {
  const { offset, count } = list;
  const { values } = list.source;
  for (let index = from; index < count; index++) {
    const value = values[offset + index]!;
    const single = Math.fround(value);
    // Ties are doubles, so any other double is on its token's side. Only at a tie is the mirror image a single too.
    const mirror = value + (value - single);
    if (!Number.isFinite(single) || (single !== value && Math.fround(mirror) === mirror)) return index;
    data[at + index] = single;
  }
  return count;
}

function storeDoubles(data: Float64Array, at: number, list: PackedNumbers, from: number): number {
  const { offset, count } = list;
  const { values } = list.source;
  // With nothing to look for, a block copy will do, once there are enough numbers to repay the view.
  if (count > 64 && !(list.spelling & HUGE_TOKEN)) {
    data.set(values.subarray(offset + from, offset + count), at + from);
    return count;
  }
  for (let index = from; index < count; index++) {
    const value = values[offset + index]!;
    if (Math.abs(value) === Infinity) return index;
    data[at + index] = value;
  }
  return count;
}

function storeIntegers(
  data: NumericData,
  at: number,
  datatype: IntegerDatatype,
  list: PackedNumbers,
  from: number,
): number {
  const { offset, count } = list;
  const { values } = list.source;
  const least = Number(RANGE[datatype][0]);
  const greatest = Number(RANGE[datatype][1]);
  const wide = datatype === 'INT64' || datatype === 'UINT64';
  // Two 32-bit halves are stored much faster than a BigInt is made, once there are enough to repay the view.
  const halves = wide && count > 16 ? new Int32Array(data.buffer, data.byteOffset, data.length * 2) : undefined;
  for (let index = from; index < count; index++) {
    const value = values[offset + index]!;
    if (!Number.isInteger(value) || value < least || value > greatest) return index;
    if (halves) {
      halves[2 * (at + index)] = value;
      halves[2 * (at + index) + 1] = Math.floor(value / 2 ** 32);
    } else if (wide) (data as BigInt64Array)[at + index] = BigInt(value);
    else (data as Int32Array)[at + index] = value;
  }
  return count;
}
