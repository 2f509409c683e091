import { isUtf8 } from 'node:buffer';
import { without } from '../../../codecs/json/fields.js';
import type { InferRequest, InferResponse, Payload, RequestedOutput } from '../../../core/inference.js';
import type { Json, JsonObject } from '../../../core/json.js';
import { isColumn } from '../../../core/table.js';
import { isBytes, JSON_ROWS, type Tensor } from '../../../core/tensor.js';
import { withNames } from '../json/instances.js';
import { requireUniqueNames } from './model.js';
import { isMlserver } from './servers.js';

// What V2's REST and gRPC forms have in common, once the tensors have been read or before they are written.

export function toPayload(
  id: string | undefined,
  inputs: readonly Tensor[],
  outputs: readonly RequestedOutput[] | undefined,
  parameters: JsonObject | undefined,
): Payload {
  requireUniqueNames(inputs, 'input');
  if (outputs) requireUniqueNames(outputs, 'output');
  const table = isTable(parameters);
  return {
    id,
    inputs,
    outputs: outputs?.length ? outputs : undefined,
    parameters: without(parameters, 'binary_data_output', ...(table ? ['content_type'] : [])),
    table: table ? 'ordered' : undefined,
  };
}

export function toResponse(
  id: string | undefined,
  version: string | undefined,
  outputs: readonly Tensor[],
  parameters: JsonObject | undefined,
): InferResponse {
  const table = isTable(parameters);
  return { id, version, outputs, table, parameters: without(parameters, ...(table ? ['content_type'] : [])) };
}

function isTable(parameters: JsonObject | undefined): boolean {
  return parameters?.get('content_type') === 'pd';
}

export function withParameter(parameters: JsonObject | undefined, key: string, value: Json): JsonObject {
  return new Map(parameters).set(key, value);
}

/** Request or reply parameters as they go on the wire, where a table is marked by a `content_type`. */
export function wireParameters(message: { parameters?: JsonObject; table?: unknown }): JsonObject | undefined {
  return message.table ? withParameter(message.parameters, 'content_type', 'pd') : message.parameters;
}

/** A request's inputs with the names and the codec marks that the server needs to decode them. */
export function wireInputs(request: InferRequest): readonly Tensor[] {
  const inputs = withNames(request.inputs, request.table ? '' : 'input-');
  // Under MLServer's default codec, text is taken for fixed-width bytes, and cut to the length in its shape.
  if (!isMlserver(request.signature) || request.parameters?.has('content_type')) return inputs;
  return inputs.map((tensor) => {
    if (!isBytes(tensor.data) || tensor.parameters?.has('content_type') || !isColumn(tensor.shape)) return tensor;
    if (isBinary(tensor)) return tensor;
    const codec = request.table && tensor.mediaType === JSON_ROWS ? 'pd_json' : 'str';
    return { ...tensor, parameters: withParameter(tensor.parameters, 'content_type', codec) };
  });
}

function isBinary({ data }: Tensor): boolean {
  return isBytes(data) && !data.every((element) => isUtf8(element));
}

/**
 * JSON strings hold only text, so other bytes go as base64 under MLServer's mark for that. So do raw bytes for
 * an input that declares the mark; plain strings for such an input are base64 already.
 */
export function asText(tensor: Tensor): Tensor {
  if (!isBytes(tensor.data)) return tensor;
  const declared = tensor.parameters?.get('content_type') === 'base64' && tensor.mediaType !== undefined;
  if (!declared && !isBinary(tensor)) return tensor;
  return {
    ...tensor,
    data: tensor.data.map((element) => Buffer.from(element.toString('base64'))),
    mediaType: undefined,
    parameters: withParameter(tensor.parameters, 'content_type', 'base64'),
  };
}
