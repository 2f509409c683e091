import { isUtf8 } from 'node:buffer';
import { objectAt, stringAt } from '../../../codecs/json/fields.js';
import { parseJson } from '../../../codecs/json/read.js';
import { stringUnder } from '../../../codecs/json/top-level.js';
import type { Writable } from '../../../codecs/json/write.js';
import { jsonText, writeJson } from '../../../codecs/json/write.js';
import { badRequest, unreadable } from '../../../core/errors.js';
import type { InferRequest, InferResponse, Payload } from '../../../core/inference.js';
import type { Json, JsonObject } from '../../../core/json.js';
import { itemsOf, JsonNumber } from '../../../core/json.js';
import { OBJECT_BYTES, spend } from '../../../core/memory/meter.js';
import type { HttpRequest } from '../../../core/message.js';
import type { Traits } from '../../../core/replica.js';
import { sliceRows } from '../../../core/rows.js';
import type { Tensor } from '../../../core/tensor.js';
import { positionOf } from '../../../core/tensor.js';
import type { Frontend } from '../../http.js';
import { jsonReply } from '../http/messages.js';
import type { TextOptions } from './options.js';
import { asParameters } from './options.js';

/** A text protocol's request knows how its own answer is written. */
export interface TextPayload extends Payload {
  answer(response: InferResponse): Writable;
}

export function bodyOf({ body }: HttpRequest): JsonObject {
  return objectAt(parseJson(body), 'the body');
}

/** What the frontends of the text protocols have in common. */
export const TEXT_FRONTEND = {
  namesModelInBody: true,
  async modelName({ body }) {
    return /^\s*\{/.test(body.toString('latin1', 0, 64)) ? stringUnder(body, 'model')?.text : undefined;
  },
  encode: (response, { answer }: TextPayload) => jsonReply(answer(response), 200, { nonFinite: 'null' }),
} satisfies Partial<Frontend>;

/** A string, or a list of strings. */
export function textsAt(json: Json | undefined, where: string): string[] {
  if (typeof json === 'string') return [json];
  const items = itemsOf(json);
  if (!items)
    throw badRequest(`${where} ${json === undefined ? 'is missing; it ' : ''}must be a string or a list of strings`);
  if (items.length === 0) throw unreadable(`${where} is an empty list; send at least one text`);
  if ((itemsOf(items[0])?.[0] ?? items[0]) instanceof JsonNumber) {
    throw unreadable(
      `${where} holds token ids, and nothing says of which vocabulary; send the texts. ` +
        'With LangChain, that is OpenAIEmbeddings(..., check_embedding_ctx_length=False)',
    );
  }
  return items.map((item, at) => stringAt(item, `${where}[${at}]`));
}

function column(name: string, data: Buffer[]): Tensor {
  return { name, datatype: 'BYTES', shape: [data.length], data };
}

function encoded(texts: readonly string[]): Buffer[] {
  spend(OBJECT_BYTES * texts.length);
  return texts.map((text) => Buffer.from(text));
}

/** A row for each text. The input has no name, so it suits any model that takes one. */
export function ofTexts(texts: readonly string[], options: TextOptions = {}): Payload {
  return { inputs: [column('', encoded(texts))], parameters: asParameters(options), byRow: 'always' };
}

/** A row for each text, with one query for all or one for each. */
export function ofPairs(query: string | readonly string[], texts: readonly string[], options: TextOptions): Payload {
  const queries = typeof query === 'string' ? new Array<Buffer>(texts.length).fill(Buffer.from(query)) : encoded(query);
  return { ...ofTexts([], options), inputs: [column('query', queries), column('text', encoded(texts))] };
}

/** A bound input as text. */
export function textsOf({ name, data, shape }: Tensor): string[] {
  const texts: string[] = [];
  for (const [at, bytes] of (data as readonly Buffer[]).entries()) {
    // A query stands in every row, and may be long.
    const isRepeated = bytes === data[at - 1];
    if (!isRepeated && !isUtf8(bytes)) throw badRequest(`${positionOf(name, shape, at)} is not UTF-8 text`);
    texts.push(isRepeated ? texts[at - 1]! : bytes.toString());
  }
  return texts;
}

/** The texts of a request to a backend that embeds, reranks or classifies. They are its last input. */
export function textsIn({ inputs }: InferRequest): string[] {
  return textsOf(inputs.at(-1)!);
}

/** For a server that takes one query in a call. Requests share a call only if their query is the same. */
export const ONE_QUERY: Pick<Traits, 'likenessOf' | 'oneRowPerCall'> = {
  likenessOf: (request) => queriesOf(request)[0]?.toString('latin1'),
  oneRowPerCall: (request) => queriesOf(request).some((query, _, [first]) => !query.equals(first!)),
};

function queriesOf({ inputs, signature }: InferRequest): readonly Buffer[] {
  return signature.task === 'rerank' ? (inputs[0]!.data as readonly Buffer[]) : [];
}

export function queryIn({ inputs }: InferRequest): string {
  return textsOf(sliceRows(inputs[0]!, 0, 1))[0]!;
}

/** A body that names a model, under the backend's name for it. */
export function withModel(body: Buffer, model: string): Buffer {
  const named = stringUnder(body, 'model');
  if (named?.text === model) return body;
  if (named) return Buffer.concat([body.subarray(0, named.start), writeJson(model), body.subarray(named.end)]);
  // Last, so that it also wins over a `model` that is no string.
  const end = body.lastIndexOf('}');
  if (end < 0 || !body.includes('"')) return body;
  return Buffer.concat([body.subarray(0, end), Buffer.from(`,"model":${jsonText(model)}`), body.subarray(end)]);
}
