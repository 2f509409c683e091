import { attempt } from '../core/errors.js';
import { BINARY, isBytes, type Tensor } from '../core/tensor.js';
import { decodeBase64 } from '../json/to-tensor.js';

/** Decodes what V2 marks as base64, for the other side of a bridge, where the mark would be lost. */
export function fromBase64Codec(tensor: Tensor): Tensor {
  const { data, parameters } = tensor;
  if (!isBytes(data) || parameters?.get('content_type') !== 'base64') return tensor;
  // MLServer also passes on text that is not base64 as it is.
  const decoded = attempt(() => data.map((text) => decodeBase64(text.toString(), tensor.name)));
  return decoded ? { ...tensor, data: decoded, mediaType: BINARY, parameters: undefined } : tensor;
}
