import { isUtf8 } from 'node:buffer';
import type * as Ort from 'onnxruntime-node';
import { nested } from '../../codecs/json/from-tensor.js';
import { writeJson } from '../../codecs/json/write.js';
import type { Datatype } from '../../core/datatype.js';
import { badRequest } from '../../core/errors.js';
import { sliceRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { elementCount, isBytes, JSON_ROWS, labelOf, numberAt, positionOf } from '../../core/tensor.js';

/** The runtime's name for each datatype that it can take and return. */
const ELEMENT_TYPES = {
  BOOL: 'bool',
  UINT8: 'uint8',
  UINT16: 'uint16',
  UINT32: 'uint32',
  UINT64: 'uint64',
  INT8: 'int8',
  INT16: 'int16',
  INT32: 'int32',
  INT64: 'int64',
  FP16: 'float16',
  FP32: 'float32',
  FP64: 'float64',
  BYTES: 'string',
} as const;

export const DATATYPE_OF: ReadonlyMap<string, Datatype> = new Map(
  Object.entries(ELEMENT_TYPES).map(([datatype, type]) => [type, datatype as Datatype]),
);

export function toRuntime(ort: typeof Ort, { name, datatype, shape, data }: Tensor): Ort.Tensor {
  if (datatype === 'BF16') throw badRequest(`${labelOf(name)} is BF16, which the ONNX backend cannot take; send FP32`);
  if (!isBytes(data)) return new ort.Tensor(ELEMENT_TYPES[datatype], data, shape);
  const texts = data.map((element, index) => {
    if (isUtf8(element) && !element.includes(0)) return element.toString();
    const problem = isUtf8(element) ? 'holds a NUL byte, where ONNX Runtime would cut it short' : 'is not valid UTF-8';
    throw badRequest(`${positionOf(name, shape, index)} ${problem}; an ONNX model takes only text`);
  });
  return new ort.Tensor('string', texts, shape);
}

export function fromRuntime(name: string, { type, dims: shape, data }: Ort.Tensor): Tensor {
  const datatype = DATATYPE_OF.get(type)!;
  return { name, datatype, shape, data: Array.isArray(data) ? data.map((text) => Buffer.from(text)) : data };
}

/** A sequence's tensors may differ in shape, so each becomes JSON text. */
export function fromSequence(name: string, [values, shapes]: readonly Tensor[]): Tensor {
  const [length = 0, rank = 0] = shapes!.shape;
  let start = 0;
  const data = Array.from({ length }, (_, at) => {
    const shape = Array.from({ length: rank }, (_, axis) => Number(numberAt(shapes!, at * rank + axis)));
    const end = start + elementCount(shape);
    const text = writeJson(nested({ ...sliceRows(values!, start, end), shape }));
    start = end;
    return text;
  });
  return { name, datatype: 'BYTES', shape: [length], data, mediaType: JSON_ROWS };
}
