import { cast } from '../../../core/cast.js';
import type { NumericDatatype } from '../../../core/datatype.js';
import { allocate, type Datatype } from '../../../core/datatype.js';
import { badRequest, quote } from '../../../core/errors.js';
import type { Room } from '../../../core/memory/budget.js';
import { OBJECT_BYTES, spend } from '../../../core/memory/meter.js';
import { tensorFromRaw } from '../../../core/raw.js';
import { checkShape, elementCount, isBytes, labelOf, type Tensor, withShape } from '../../../core/tensor.js';

// TensorFlow's TensorProto, as far as its JSON form (Seldon) and its binary form (TF Serving's gRPC) agree.

/**
 * `field` is the repeated field that holds a type's values, and `carrier` that field's own element type.
 * The 16-bit floats travel as bit patterns in an int32.
 */
const TF_TYPES = (
  [
    ['DT_FLOAT', 1, 'FP32', 'float_val', 'FP32'],
    ['DT_DOUBLE', 2, 'FP64', 'double_val', 'FP64'],
    ['DT_INT32', 3, 'INT32', 'int_val', 'INT32'],
    ['DT_UINT8', 4, 'UINT8', 'int_val', 'INT32'],
    ['DT_INT16', 5, 'INT16', 'int_val', 'INT32'],
    ['DT_INT8', 6, 'INT8', 'int_val', 'INT32'],
    ['DT_STRING', 7, 'BYTES', 'string_val', 'BYTES'],
    ['DT_INT64', 9, 'INT64', 'int64_val', 'INT64'],
    ['DT_BOOL', 10, 'BOOL', 'bool_val', 'BOOL'],
    ['DT_BFLOAT16', 14, 'BF16', 'half_val', 'INT32'],
    ['DT_UINT16', 17, 'UINT16', 'int_val', 'INT32'],
    ['DT_HALF', 19, 'FP16', 'half_val', 'INT32'],
    ['DT_UINT32', 22, 'UINT32', 'uint32_val', 'UINT32'],
    ['DT_UINT64', 23, 'UINT64', 'uint64_val', 'UINT64'],
  ] as const
).map(([name, number, datatype, field, carrier]) => ({ name, number, datatype, field, carrier }));

export type TfType = Readonly<(typeof TF_TYPES)[number]>;

export function findTfType(dtype: string | number): TfType | undefined {
  return TF_TYPES.find(({ name, number }) => dtype === name || dtype === number);
}

export function tfTypeOf(datatype: Datatype): TfType {
  return TF_TYPES.find((type) => type.datatype === datatype)!;
}

export interface TensorProto {
  readonly dtype: string | number;
  readonly shape: readonly number[];
  readonly content?: Buffer;
  /** Reads the typed field, as a flat tensor of the type's carrier. */
  values(type: TfType): Tensor;
}

/** `room` is asked for the tensor that a short value list expands to. */
export function readTensorProto(name: string, proto: TensorProto, room: Room): Tensor {
  const { shape, content } = proto;
  const type = findTfType(proto.dtype);
  if (!type) throw badRequest(`${labelOf(name)} has the unsupported dtype ${quote(String(proto.dtype))}`);
  const { datatype } = type;
  checkShape(name, shape);
  if (content?.length) {
    return datatype === 'BYTES' ? readStrings(name, shape, content) : tensorFromRaw(name, datatype, shape, content);
  }
  const carried = { ...proto.values(type), name };
  const values = { ...cast(carried, type.field === 'half_val' ? 'UINT16' : datatype), datatype };
  return values.data.length < elementCount(shape) ? expand(values, shape, room) : withShape(values, shape);
}

/** A short list stands for one padded with its last value, and an empty one for zeros. */
function expand(values: Tensor, shape: readonly number[], room: Room): Tensor {
  const { name, datatype, data } = values;
  const count = elementCount(shape);
  const last = data[data.length - 1] ?? Buffer.alloc(0);
  if (isBytes(data)) {
    room(count * ((last as Buffer).length + 8));
    return { ...values, shape, data: data.concat(new Array<Buffer>(count - data.length).fill(last as Buffer)) };
  }
  room(count * data.BYTES_PER_ELEMENT);
  const filled = allocate(datatype as NumericDatatype, count);
  filled.set(data as never);
  if (data.length > 0) filled.fill(last as never, data.length);
  return { name, datatype, shape, data: filled };
}

/** String content is every length as a varint, then every string. */
function readStrings(name: string, shape: readonly number[], content: Buffer): Tensor {
  const count = elementCount(shape);
  const damaged = () => badRequest(`the tensor_content of ${labelOf(name)} does not hold ${count} strings`);
  if (count > content.length) throw damaged();
  spend(count * OBJECT_BYTES);
  let at = 0;
  const lengths = Array.from({ length: count }, () => {
    for (let length = 0, scale = 1; at < content.length; scale *= 128) {
      const byte = content[at++]!;
      length += (byte & 0x7f) * scale;
      if (byte < 0x80) return length;
    }
    throw damaged();
  });
  const data = lengths.map((length) => {
    at += length;
    return content.subarray(at - length, at);
  });
  if (at !== content.length) throw damaged();
  return { name, datatype: 'BYTES', shape, data };
}
