import { attempt } from '../../core/errors.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import { concatRows, gather, moveAxis, sliceAlong, sliceRows } from '../../core/rows.js';
import type { Signature } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { specOf } from '../binding/outputs.js';
import { isRowInput } from './key.js';

/** One request with the rows of all, in order. They have the same batch key. */
export function mergeRequests(requests: readonly InferRequest[], id: string): InferRequest {
  const first = requests[0]!;
  return {
    ...first,
    id,
    relay: undefined,
    inputs: first.inputs.map((tensor, at) =>
      isRowInput(first, at, tensor) ? concatRows(requests.map(({ inputs }) => inputs[at]!)) : tensor,
    ),
    index: first.index && concatRows(requests.map(({ index }) => index!)),
  };
}

export function sliceRequest(request: InferRequest, start: number, end: number): InferRequest {
  return {
    ...request,
    relay: undefined,
    inputs: request.inputs.map((tensor, at) =>
      isRowInput(request, at, tensor) ? sliceRows(tensor, start, end) : tensor,
    ),
    index: request.index && sliceRows(request.index, start, end),
  };
}

/** Fills a request up to `size` rows with copies of its last one. */
export function repeatLastRow(request: InferRequest, rows: number, size: number): InferRequest {
  const fill = (tensor: Tensor): Tensor => {
    const width = tensor.data.length / rows;
    const source = (index: number) => Math.min(Math.floor(index / width), rows - 1) * width + (index % width);
    return gather(tensor, tensor.shape.with(0, size), source);
  };
  return {
    ...request,
    relay: undefined,
    inputs: request.inputs.map((tensor, at) => (isRowInput(request, at, tensor) ? fill(tensor) : tensor)),
    index: request.index && fill(request.index),
  };
}

/** The axis along which an output is dealt out, if it proves to have rows; undefined where every caller gets all of it. */
export function axisToSlice(output: Tensor, { outputs }: Signature): number | undefined {
  const spec = specOf(output, outputs);
  return spec?.shared ? undefined : typeof spec?.rowAxis === 'number' ? spec.rowAxis : 0;
}

/** A reply as the batcher deals in it, even where it was relayed. */
export function rowsIn(response: InferResponse, { carriage, relay }: InferRequest): InferResponse {
  if (!relay || !response.relay) return response;
  return carriage?.read?.(response.relay) ?? attempt(() => response.read?.()) ?? response;
}

/** One member's part of a shared reply. The id and the headers belong to the shared call, so they stay behind. */
export function sliceResponse(
  response: InferResponse,
  signature: Signature,
  start: number,
  end: number,
): InferResponse {
  const { version, parameters, table, form, extras } = response;
  const outputs = response.outputs.map((output) => {
    const axis = axisToSlice(output, signature);
    return axis === undefined ? output : sliceAlong(output, axis, start, end);
  });
  return { version, parameters, table, form, extras, outputs };
}

/** The answer to a request that was cut up. The parts have the same layout. */
export function joinResponses(parts: readonly InferResponse[], signature: Signature): InferResponse {
  const first = parts[0]!;
  return {
    ...first,
    tokens: first.tokens && parts.reduce((sum, { tokens = 0 }) => sum + tokens, 0),
    outputs: first.outputs.map((output) => {
      const axis = axisToSlice(output, signature);
      if (axis === undefined) return output;
      const pieces = parts.map(({ outputs }) => moveAxis(outputs.find(({ name }) => name === output.name)!, axis, 0));
      return moveAxis(concatRows(pieces), 0, axis);
    }),
  };
}
