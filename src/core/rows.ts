import { allocate, type NumericData, type NumericDatatype } from './datatype.js';
import { spend } from './memory/meter.js';
import { elementCount, isBytes, type Tensor, type TensorData } from './tensor.js';

/** Rows `start` to `end`, as a view. */
export function sliceRows(tensor: Tensor, start: number, end: number): Tensor {
  const { name, datatype, data, parameters, mediaType } = tensor;
  const trailing = tensor.shape.slice(1);
  const from = start * elementCount(trailing);
  const to = end * elementCount(trailing);
  const nulls = tensor.nulls?.subarray(from, to);
  return {
    name,
    datatype,
    shape: [end - start, ...trailing],
    data: isBytes(data) ? data.slice(from, to) : data.subarray(from, to),
    parameters,
    mediaType,
    nulls: nulls?.includes(1) ? nulls : undefined,
  };
}

/** Joins tensors that agree in datatype and trailing dimensions. */
export function concatRows(tensors: readonly Tensor[]): Tensor {
  const { name, datatype, shape, parameters, mediaType } = tensors[0]!;
  const rows = tensors.reduce((sum, tensor) => sum + tensor.shape[0]!, 0);
  const data =
    datatype === 'BYTES'
      ? tensors.flatMap((tensor) => tensor.data as readonly Buffer[])
      : concatData(
          datatype,
          tensors.map((tensor) => tensor.data),
        );
  const nulls = tensors.some((tensor) => tensor.nulls)
    ? Buffer.concat(tensors.map((tensor) => tensor.nulls ?? new Uint8Array(tensor.data.length)))
    : undefined;
  return { name, datatype, shape: shape.with(0, rows), data, parameters, mediaType, nulls };
}

function concatData(datatype: NumericDatatype, parts: readonly TensorData[]): NumericData {
  const joined = allocate(
    datatype,
    parts.reduce((sum, part) => sum + part.length, 0),
  );
  let at = 0;
  for (const part of parts) {
    joined.set(part as never, at);
    at += part.length;
  }
  return joined;
}

/** A tensor of `shape` whose element `i` is element `source(i)` of the given one. */
export function gather(tensor: Tensor, shape: readonly number[], source: (index: number) => number): Tensor {
  const { name, datatype, parameters, mediaType } = tensor;
  const count = elementCount(shape);
  if (datatype === 'BYTES') spend(8 * count);
  const data = datatype === 'BYTES' ? new Array<Buffer>(count) : allocate(datatype, count);
  for (let index = 0; index < count; index++) data[index] = tensor.data[source(index)]!;
  const nulls = tensor.nulls && Uint8Array.from({ length: count }, (_, index) => tensor.nulls![source(index)]!);
  return { name, datatype, shape, data, parameters, mediaType, nulls: nulls?.includes(1) ? nulls : undefined };
}

/** The first dimension that all the tensors have in common, if they have one. */
export function commonRows(tensors: readonly Tensor[]): number | undefined {
  const rows = tensors[0]?.shape[0];
  return tensors.every((tensor) => tensor.shape[0] === rows) ? rows : undefined;
}

/** The same values, with one axis moved to another place. */
export function moveAxis(tensor: Tensor, from: number, to: number): Tensor {
  if (from === to) return tensor;
  const order = [...tensor.shape.keys()].toSpliced(from, 1).toSpliced(to, 0, from);
  const shape = order.map((axis) => tensor.shape[axis]!);
  const strides = order.map((axis) => elementCount(tensor.shape.slice(axis + 1)));
  return gather(tensor, shape, (index) => {
    let source = 0;
    for (let axis = shape.length - 1, rest = index; axis >= 0; rest = Math.floor(rest / shape[axis--]!)) {
      source += (rest % shape[axis]!) * strides[axis]!;
    }
    return source;
  });
}

/** A new first axis, along which the whole tensor stands `rows` times. */
export function repeatRows(tensor: Tensor, rows: number): Tensor {
  return gather(tensor, [rows, ...tensor.shape], (index) => index % tensor.data.length);
}

/** The entries `start` to `end` along any axis. */
export function sliceAlong(tensor: Tensor, axis: number, start: number, end: number): Tensor {
  if (axis === 0) return sliceRows(tensor, start, end);
  const inner = elementCount(tensor.shape.slice(axis + 1));
  const [from, to] = [tensor.shape[axis]! * inner, (end - start) * inner];
  return gather(
    tensor,
    tensor.shape.with(axis, end - start),
    (index) => Math.floor(index / to) * from + start * inner + (index % to),
  );
}
