import { flat } from '../../codecs/json/from-tensor.js';
import { type Writable, writeJson } from '../../codecs/json/write.js';
import { JsonNumber } from '../../core/json.js';
import { type HttpMessage, lengthOf, wholeBody } from '../../core/message.js';
import { rawOf } from '../../core/raw.js';
import type { Tensor } from '../../core/tensor.js';
import { jsonMessage } from '../shared/http/messages.js';
import { asText, withParameter } from '../shared/v2/payload.js';
import { JSON_LENGTH_HEADER } from '../shared/v2/tensors.js';

/** Below this, copying the tensors into one body is cheaper than a write for each. */
const COPY_LIMIT = 2 ** 16;

interface BodyOptions {
  /** Whether a tensor goes in the binary extension's form. */
  binary(tensor: Tensor): boolean;
  readonly nonFinite?: 'bare' | 'null';
}

/** Writes a request or a reply. `envelope` puts the tensors' entries among the other fields. */
export function writeBody(
  tensors: readonly Tensor[],
  envelope: (entries: Writable) => Writable,
  { binary, nonFinite }: BodyOptions,
): HttpMessage {
  const blocks: Buffer[] = [];
  const entries = tensors.map((tensor): Writable => {
    const { name, datatype, shape } = tensor;
    if (!binary(tensor)) {
      const text = asText(tensor);
      return { name, datatype, shape, parameters: text.parameters, data: flat(text, { rowsAsText: true }) };
    }
    const raw = rawOf(tensor);
    blocks.push(raw);
    const size = new JsonNumber(String(raw.length));
    return { name, datatype, shape, parameters: withParameter(tensor.parameters, 'binary_data_size', size) };
  });
  if (blocks.length === 0) return jsonMessage(envelope(entries), { nonFinite });
  const json = writeJson(envelope(entries), { nonFinite });
  const headers = { 'content-type': 'application/octet-stream', [JSON_LENGTH_HEADER]: String(json.length) };
  const message = { headers, body: json, tail: blocks };
  return lengthOf(message) >= COPY_LIMIT ? message : { headers, body: wholeBody(message) };
}
