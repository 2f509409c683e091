import type { PaddingSettings } from '../../config/model-schema.js';
import { store } from '../../core/cast.js';
import { allocate, type NumericData } from '../../core/datatype.js';
import { badReply, GatewayError, quote } from '../../core/errors.js';
import type { InferRequest } from '../../core/inference.js';
import { gather } from '../../core/rows.js';
import type { BoundLayer } from '../../core/service.js';
import { boundLayer } from '../../core/service.js';
import { elementCount, type Tensor } from '../../core/tensor.js';
import { specOf } from '../binding/outputs.js';
import { rowFlaw } from './evidence.js';
import { isRowInput, rowsOf } from './key.js';
import { sliceResponse } from './merge.js';

/**
 * Pads dimension 1 of the named inputs up to the next bucket, and trims the outputs back. The length depends on
 * the request alone, never on its neighbours, so a caller gets the same answer in a batch as by itself.
 */
export function padLengths({ values, buckets, trim }: PaddingSettings): BoundLayer {
  const sizes = buckets.toSorted((a, b) => a - b);
  const isPadded = ({ name }: Tensor) => Object.hasOwn(values, name);
  return boundLayer({ needsValues: true }, (next) => async (request, context) => {
    const padded = request.inputs.filter(isPadded);
    const length = padded[0]?.shape[1];
    const bucket = sizes.find((size) => size >= length!);
    const agree = padded.every(({ shape, nulls }) => shape[1] === length && !nulls);
    if (bucket === undefined || bucket === length || !agree || rowsOf(request) === undefined) {
      return next(request, context);
    }
    const inputs = request.inputs.map((tensor) =>
      isPadded(tensor) ? resize(tensor, bucket, values[tensor.name]!) : tensor,
    );
    const response = await next({ ...request, inputs }, context);
    const outputs = response.outputs.map((output) => {
      const spec = specOf(output, request.signature.outputs);
      const follows = trim ? trim.includes(spec?.name ?? output.name) : spec?.shape?.[1] === -1;
      return follows && output.shape[1] === bucket ? shorten(output, length!) : output;
    });
    return { ...response, outputs };
  });
}

function resize(tensor: Tensor, length: number, value: number): Tensor {
  const { name, datatype, shape } = tensor;
  const padded = shape.with(1, length);
  const data = datatype === 'BYTES' ? undefined : allocate(datatype, elementCount(padded));
  if (!data || datatype === 'BYTES' || (data.length > 0 && !store(data, 0, datatype, value))) {
    throw new GatewayError('not_implemented', `the config pads ${quote(name)} with ${value}, which is no ${datatype}`);
  }
  data.fill(data[0] as never);
  const from = elementCount(shape.slice(1));
  const to = elementCount(padded.slice(1));
  for (let row = 0; row < shape[0]!; row++) {
    data.set((tensor.data as NumericData).subarray(row * from, (row + 1) * from) as never, row * to);
  }
  return { ...tensor, shape: padded, data };
}

function shorten(tensor: Tensor, length: number): Tensor {
  const shape = tensor.shape.with(1, length);
  const from = elementCount(tensor.shape.slice(1));
  const to = elementCount(shape.slice(1));
  return gather(tensor, shape, (index) => Math.floor(index / to) * from + (index % to));
}

/** Fills every call up to `size` rows with copies of its last one, for a model with a fixed batch size. */
export function padRows(size: number): BoundLayer {
  return boundLayer({ needsValues: true }, (next) => async (request, context) => {
    const rows = rowsOf(request) ?? size;
    if (rows >= size) return next(request, context);
    const response = await next(repeatLastRow(request, rows, size), context);
    if (rowFlaw(response, request.signature, size)) {
      throw badReply(`the call was padded to ${size} rows, and an output does not have that many`);
    }
    return { ...response, ...sliceResponse(response, request.signature, 0, rows) };
  });
}

function repeatLastRow(request: InferRequest, rows: number, size: number): InferRequest {
  const fill = (tensor: Tensor): Tensor => {
    const width = tensor.data.length / rows;
    const source = (index: number) => Math.min(Math.floor(index / width), rows - 1) * width + (index % width);
    return gather(tensor, tensor.shape.with(0, size), source);
  };
  return {
    ...request,
    inputs: request.inputs.map((tensor, at) => (isRowInput(request, at, tensor) ? fill(tensor) : tensor)),
    index: request.index && fill(request.index),
  };
}
