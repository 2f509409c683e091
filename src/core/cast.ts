import {
  allocate,
  type Datatype,
  describeValues,
  type FloatDatatype,
  type IntegerDatatype,
  isFloat,
  type NumericData,
  type NumericDatatype,
  RANGE,
} from './datatype.js';
import { badRequest, GatewayError } from './errors.js';
import { fromHalf, toHalf } from './half.js';
import { isAllNull, labelOf, numberAt, positionOf, type Tensor, type TensorData } from './tensor.js';

/** Converts exactly, or rounds once to a float type, or refuses with the position of the value. */
export function cast(tensor: Tensor, datatype: Datatype): Tensor {
  const { name, parameters, shape, nulls } = tensor;
  if (tensor.untyped) {
    const { shape, data, mediaType, nulls } = tensor.untyped.as(datatype, name);
    return { name, datatype, shape, data, parameters, mediaType, nulls };
  }
  if (tensor.datatype === datatype) return tensor;
  if (tensor.datatype === 'BYTES' || datatype === 'BYTES') {
    if (isAllNull(tensor))
      return { name, datatype, shape, data: emptyData(datatype, nulls!.length), parameters, nulls };
    throw badRequest(`${labelOf(name)} is ${tensor.datatype}, but the model takes ${datatype}`);
  }
  if (tensor.datatype === 'FP64' && datatype === 'FP32') {
    const narrow = new Float32Array(tensor.data as Float64Array);
    if (!narrow.includes(Infinity) && !narrow.includes(-Infinity))
      return { name, datatype, shape, data: narrow, parameters, nulls };
  }
  const data = allocate(datatype, tensor.data.length);
  for (let index = 0; index < data.length; index++) {
    const value = nulls?.[index] ? emptyValue(datatype) : numberAt(tensor, index);
    if (!store(data, index, datatype, value)) throw misfit(positionOf(name, shape, index), String(value), datatype);
  }
  return { name, datatype, shape, data, parameters, nulls };
}

/** What stands in the slot of a null. */
export function emptyValue(datatype: NumericDatatype): number {
  return isFloat(datatype) ? Number.NaN : 0;
}

function emptyData(datatype: Datatype, count: number): TensorData {
  if (datatype === 'BYTES') return Array<Buffer>(count).fill(Buffer.alloc(0));
  const data = allocate(datatype, count);
  for (let index = 0; index < count; index++) store(data, index, datatype, emptyValue(datatype));
  return data;
}

/** Servers would truncate or wrap such a number, and take anything for a boolean, so those refusals are final. */
export function misfit(position: string, value: string, datatype: Datatype): GatewayError {
  const final = datatype === 'BOOL' || (datatype !== 'BYTES' && /^-?[\dIN]/.test(value));
  const message = `${position} is ${value}, which is not a valid ${datatype}; send ${describeValues(datatype)}`;
  return new GatewayError('bad_request', message, { final });
}

/** Stores a value and says whether it fitted: exactly for an integer type, without overflow for a float type. */
export function store(data: NumericData, index: number, datatype: NumericDatatype, value: number | bigint): boolean {
  return isFloat(datatype) ? storeFloat(data, index, datatype, value) : storeInteger(data, index, datatype, value);
}

function storeInteger(data: NumericData, index: number, datatype: IntegerDatatype, value: number | bigint): boolean {
  if (typeof value === 'number' && !Number.isInteger(value)) return false;
  if (value < RANGE[datatype][0] || value > RANGE[datatype][1]) return false;
  data[index] = datatype === 'INT64' || datatype === 'UINT64' ? BigInt(value) : Number(value);
  return true;
}

function storeFloat(data: NumericData, index: number, datatype: FloatDatatype, value: number | bigint): boolean {
  const double = typeof value === 'bigint' && datatype !== 'FP64' ? roundToOdd(value) : Number(value);
  const half = datatype === 'FP16' || datatype === 'BF16';
  data[index] = half ? toHalf(double, datatype) : double;
  const stored = half ? fromHalf(data[index] as number, datatype) : (data[index] as number);
  return Number.isFinite(stored) || !Number.isFinite(double);
}

/** A double that rounds to a narrower float just as the integer itself would: lost bits leave a sticky last bit. */
function roundToOdd(value: bigint): number {
  if (value < 0n) return -roundToOdd(-value);
  if (value < 2n ** 53n) return Number(value);
  return Number((value >> 12n) | ((value & 0xfffn) === 0n ? 0n : 1n)) * 4096;
}
