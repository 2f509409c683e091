import { isUtf8 } from 'node:buffer';
import { parseJson } from '../../../codecs/json/read.js';
import { readTensor } from '../../../codecs/json/to-tensor.js';
import { attempt, GatewayError } from '../../../core/errors.js';
import { type HttpMessage, mediaTypeOf } from '../../../core/message.js';
import { BINARY, documentTensor, JSON_ROWS, labelOf, type Tensor } from '../../../core/tensor.js';

/**
 * A body or a part of a form as one BYTES element, untouched. Callers often leave out the type of a JSON body,
 * so for a model that takes numbers it is read as one item of JSON.
 */
export function readDocument(name: string, bytes: Buffer, contentType: string | undefined): Tensor {
  const json = () => attempt(() => parseJson(bytes));
  let mediaType = mediaTypeOf(contentType) || BINARY;
  // JSON rows are spliced into other JSON, so only what parses may carry that type.
  if (mediaType === JSON_ROWS && (json() === undefined || bytes[0] === 0xef)) mediaType = BINARY;
  const document = documentTensor(name, bytes, mediaType);
  return {
    ...document,
    untyped: {
      as(datatype, boundName) {
        if (datatype === 'BYTES') return { ...document, name: boundName };
        const item = json();
        if (item !== undefined) return readTensor(boundName, [item], datatype);
        throw new GatewayError(
          'unsupported_media',
          `${labelOf(boundName)} takes ${datatype} numbers, but got ${mediaType} data that is neither JSON nor an image`,
        );
      },
    },
  };
}

/** A reply body that has no rows. Its rank of 0 keeps it from being sliced. */
export function opaqueOutput({ body, headers }: HttpMessage): Tensor {
  return { ...readDocument('', body, headers['content-type']), shape: [], untyped: undefined };
}

/** The one element of a BYTES tensor as a body of its own type; undefined for any other tensor. */
export function writeDocument(tensor: Tensor): HttpMessage | undefined {
  if (tensor.datatype !== 'BYTES' || tensor.data.length !== 1 || tensor.nulls) return undefined;
  const body = tensor.data[0] as Buffer;
  return {
    headers: { 'content-type': tensor.mediaType ?? (isUtf8(body) ? 'text/plain; charset=utf-8' : BINARY) },
    body,
  };
}
