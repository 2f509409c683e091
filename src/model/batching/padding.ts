import { typeRows } from '../../codecs/json/type-rows.js';
import type { PaddingSettings } from '../../config/model-schema.js';
import { store } from '../../core/cast.js';
import { allocate, type NumericData } from '../../core/datatype.js';
import { badReply, GatewayError, ignoreRefusal, quote } from '../../core/errors.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import { sliceAlong } from '../../core/rows.js';
import type { BoundLayer } from '../../core/service.js';
import { needing } from '../../core/service.js';
import type { Signature } from '../../core/signature.js';
import { elementCount, type Tensor } from '../../core/tensor.js';
import type { Axes } from '../axes.js';
import { AxisProof } from '../axes.js';
import { specOf } from '../binding/outputs.js';
import { rowFlaw } from './evidence.js';
import { rowsOf } from './key.js';
import { axisToSlice, repeatLastRow, sliceRequest, sliceResponse } from './merge.js';

/**
 * Pads dimension 1 of the named inputs up to the next bucket, and trims the outputs back. The length depends on
 * the request alone, never on its neighbours, so a caller gets the same answer in a batch as by itself.
 */
export function padLengths({ values, buckets, trim }: PaddingSettings): BoundLayer {
  const sizes = buckets.toSorted((a, b) => a - b);
  const proof = new AxisProof();

  /** The value with which an input is padded, if it is. The config may use either of a renamed input's names. */
  function padOf({ name }: Tensor, { inputs }: Signature): number | undefined {
    const key = [inputs.find(({ from }) => from === name)?.name ?? name, name].find((each) =>
      Object.hasOwn(values, each),
    );
    return key === undefined ? undefined : values[key];
  }

  function padded(request: InferRequest, length: number): InferRequest {
    const inputs = request.inputs.map((tensor) => {
      const value = padOf(tensor, request.signature);
      return value === undefined ? tensor : resize(tensor, length, value);
    });
    return { ...request, inputs };
  }

  /** The axes of each output that are as long as the padded inputs in every call. */
  function observe(request: InferRequest, { outputs }: InferResponse, length: number): Axes[] {
    const key = `${request.version ?? request.label} ${request.signatureName} `;
    return outputs.map((output) => {
      const rowAxis = axisToSlice(output, request.signature) ?? -1;
      return proof.observe(
        key + output.name,
        length,
        output.shape.map((size, axis) => (axis === rowAxis ? -1 : size)),
      );
    });
  }

  return needing('values', (next) => async (request, context) => {
    const inputs = request.inputs.filter((tensor) => padOf(tensor, request.signature) !== undefined);
    const length = inputs[0]?.shape[1];
    const bucket = sizes.find((size) => size >= length!);
    const agree = inputs.every(({ shape, nulls }) => shape[1] === length && !nulls);
    if (bucket === undefined || bucket === length || !agree || rowsOf(request) === undefined) {
      return next(request, context);
    }

    const response = typeRows(await next(padded(request, bucket), context));
    const cutBack = (axesOf: (output: Tensor, at: number) => readonly number[]): InferResponse => ({
      ...response,
      outputs: response.outputs.map((output, at) =>
        axesOf(output, at).reduce((rest, axis) => sliceAlong(rest, axis, 0, length!), output),
      ),
    });
    if (trim) {
      const isListed = (output: Tensor) =>
        trim.includes(specOf(output, request.signature.outputs)?.name ?? output.name);
      return cutBack((output) => (isListed(output) && output.shape[1] === bucket ? [1] : []));
    }

    // The answers stay current as the proof grows.
    const axes = observe(request, response, bucket);
    for (const other of [length!, ...sizes.filter((size) => size > bucket).slice(0, 1)]) {
      if (axes.every(({ settled }) => settled)) break;
      const answer = await next(padded(sliceRequest(request, 0, 1), other), context).catch(ignoreRefusal);
      if (answer) observe(request, typeRows(answer), other);
    }
    // A model that takes no other length shows nothing, so its signature has the last word.
    return cutBack((output, at) => {
      const { candidates, settled } = axes[at]!;
      return settled
        ? candidates
        : candidates.filter((axis) => specOf(output, request.signature.outputs)?.shape?.[axis] === -1);
    });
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

/** Fills every call up to `size` rows with copies of its last one, for a model with a fixed batch size. */
export function padRows(size: number): BoundLayer {
  return needing('values', (next) => async (request, context) => {
    const rows = rowsOf(request) ?? size;
    if (rows >= size) return next(request, context);
    const response = await next(repeatLastRow(request, rows, size), context);
    if (rowFlaw(response, request.signature, size)) {
      throw badReply(`the call was padded to ${size} rows, and an output does not have that many`);
    }
    return { ...response, ...sliceResponse(response, request.signature, 0, rows) };
  });
}
