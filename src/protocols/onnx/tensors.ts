import { isUtf8 } from 'node:buffer';
import type { WireTensor } from '../../backends/local/messages.js';
import { badRequest } from '../../core/errors.js';
import { bytesOf, numericFromBytes } from '../../core/raw.js';
import { isBytes, labelOf, positionOf, type Tensor } from '../../core/tensor.js';

/** Copies exactly the tensor's own bytes: its storage may be retried, or be a view of something far larger. */
export function toWire({ name, datatype, shape, data }: Tensor): WireTensor {
  if (datatype === 'BF16') throw badRequest(`${labelOf(name)} is BF16, which the ONNX backend cannot take; send FP32`);
  if (!isBytes(data)) return { name, datatype, shape, data: new Uint8Array(bytesOf(data)) };
  const texts = data.map((element, index) => {
    if (isUtf8(element) && !element.includes(0)) return element.toString();
    const problem = isUtf8(element) ? 'holds a NUL byte, where ONNX Runtime would cut it short' : 'is not valid UTF-8';
    throw badRequest(`${positionOf(name, shape, index)} ${problem}; an ONNX model takes only text`);
  });
  return { name, datatype, shape, data: texts };
}

export function fromWire({ name, datatype, shape, data }: WireTensor): Tensor {
  if (datatype === 'BYTES') return { name, datatype, shape, data: (data as string[]).map((text) => Buffer.from(text)) };
  return { name, datatype, shape, data: numericFromBytes(datatype, data as Uint8Array) };
}
