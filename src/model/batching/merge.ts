import type { InferRequest, InferResponse } from '../../core/inference.js';
import { concatRows, sliceRows } from '../../core/rows.js';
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
    inputs: first.inputs.map((tensor, at) =>
      isRowInput(first, at, tensor) ? concatRows(requests.map(({ inputs }) => inputs[at]!)) : tensor,
    ),
    index: first.index && concatRows(requests.map(({ index }) => index!)),
  };
}

export function sliceRequest(request: InferRequest, start: number, end: number): InferRequest {
  return {
    ...request,
    inputs: request.inputs.map((tensor, at) =>
      isRowInput(request, at, tensor) ? sliceRows(tensor, start, end) : tensor,
    ),
    index: request.index && sliceRows(request.index, start, end),
  };
}

export function isShared(output: Tensor, { outputs }: Signature): boolean {
  return specOf(output, outputs)?.shared ?? false;
}

/** One member's part of a shared reply. The id and the headers belong to the shared call, so they stay behind. */
export function sliceResponse(
  response: InferResponse,
  signature: Signature,
  start: number,
  end: number,
): InferResponse {
  const { version, parameters, table, form, extras } = response;
  const outputs = response.outputs.map((output) =>
    isShared(output, signature) ? output : sliceRows(output, start, end),
  );
  return { version, parameters, table, form, extras, outputs };
}

/** The answer to a request that was cut up. The parts have the same layout. */
export function joinResponses(parts: readonly InferResponse[], signature: Signature): InferResponse {
  const first = parts[0]!;
  return {
    ...first,
    outputs: first.outputs.map((output) =>
      isShared(output, signature)
        ? output
        : concatRows(parts.map(({ outputs }) => outputs.find(({ name }) => name === output.name)!)),
    ),
  };
}
