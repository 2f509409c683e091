import { parseJson } from '../../../codecs/json/read.js';
import { jsonRows } from '../../../codecs/json/to-tensor.js';
import { attempt, badRequest } from '../../../core/errors.js';
import type { InferRequest } from '../../../core/inference.js';
import { type HttpReply, mediaTypeOf } from '../../../core/message.js';
import { commonRows } from '../../../core/rows.js';
import { BINARY, documentTensor, formatShape, JSON_ROWS, labelOf, type Tensor } from '../../../core/tensor.js';

// For bodies that hold one item, and so have no batch axis.

export function addAxis(tensor: Tensor): Tensor {
  return { ...tensor, shape: [1, ...tensor.shape], untyped: undefined };
}

export function dropAxis(tensor: Tensor): Tensor {
  return { ...tensor, shape: tensor.shape.slice(1), untyped: undefined };
}

/** Whether the first axis counts items. Where the model declares none that does, a request is one item as it stands. */
export function hasBatchAxis({ inputs, signature }: InferRequest): boolean {
  return (
    inputs.every(({ shape }) => shape.length > 0) && signature.inputs.every(({ shape }) => !shape || shape[0] === -1)
  );
}

/** The tensors of the one item that a request holds. */
export function itemOf(request: InferRequest): readonly Tensor[] {
  const { inputs } = request;
  if (!hasBatchAxis(request)) return inputs;
  if (commonRows(inputs) === 1) return inputs.map(dropAxis);
  const shapes = inputs.map(({ name, shape }) => `${labelOf(name)} ${formatShape(shape)}`).join(', ');
  throw badRequest(
    `the backend takes one item per call, and ${shapes} cannot be cut into items; ` +
      'give every input the same first dimension, of 1 or more',
  );
}

/** The reply to one item, as a single element of rank 0. Servers often leave JSON unlabelled, or mislabel text as JSON. */
export function readItemReply({ headers, body }: HttpReply): Tensor {
  const type = mediaTypeOf(headers['content-type']);
  const mayBeJson = type === '' || type === JSON_ROWS;
  const isJson = mayBeJson && attempt(() => parseJson(body)) !== undefined;
  return dropAxis(documentTensor('', body, isJson ? JSON_ROWS : mayBeJson ? BINARY : type));
}

/** An item's outputs with the batch axis that its request had. */
export function asAnswerTo(request: InferRequest, outputs: readonly Tensor[]): readonly Tensor[] {
  if (hasBatchAxis(request)) return outputs.map(addAxis);
  return outputs.map((output) =>
    output.mediaType === JSON_ROWS ? jsonRows(output.name, parseJson(output.data[0] as Buffer)) : output,
  );
}
