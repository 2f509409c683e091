import { tryBase64 } from '../../codecs/json/base64.js';
import type { TensorSpec } from '../../core/signature.js';
import { BINARY, isBytes, JSON_ROWS, type Tensor } from '../../core/tensor.js';

/** Decodes what V2 marks as base64, for the other side of a bridge, where the mark would be lost. */
export function fromBase64Codec(tensor: Tensor): Tensor {
  return tensor.parameters?.get('content_type') === 'base64' ? decoded(tensor) : tensor;
}

/** A tensor declared as base64 holds bytes, as such or encoded. Each protocol then writes them in its own way. */
export function fromDeclaredBase64(tensor: Tensor, { contentType }: TensorSpec): Tensor {
  if (contentType !== 'base64' || tensor.mediaType !== undefined || !isBytes(tensor.data)) return tensor;
  return { ...decoded(tensor), mediaType: BINARY };
}

function decoded(tensor: Tensor): Tensor {
  const { data, mediaType } = tensor;
  if (!isBytes(data) || mediaType === JSON_ROWS) return tensor;
  const bytes = data.map((text) => tryBase64(text.toString()));
  // MLServer also passes on text that is not base64 as it is.
  if (!bytes.every((element) => element !== undefined)) return tensor;
  return { ...tensor, data: bytes, mediaType: BINARY, parameters: undefined, untyped: undefined };
}
