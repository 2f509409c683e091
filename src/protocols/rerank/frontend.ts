import { randomUUID } from 'node:crypto';
import { booleanAt, countAt, field, listAt, stringAt, without } from '../../codecs/json/fields.js';
import type { Writable } from '../../codecs/json/write.js';
import { unreadable } from '../../core/errors.js';
import type { Json } from '../../core/json.js';
import { isObject } from '../../core/json.js';
import type { Frontend } from '../http.js';
import { jsonReply } from '../shared/http/messages.js';
import { rankedTexts, requireTask } from '../shared/text/answers.js';
import type { TextOptions } from '../shared/text/options.js';
import type { TextPayload } from '../shared/text/requests.js';
import { bodyOf, ofPairs, TEXT_FRONTEND, textsAt } from '../shared/text/requests.js';

const READ_HERE = ['model', 'query', 'documents', 'top_n', 'return_documents', 'rank_fields'];

/** Cohere's two versions, Jina, which shares the first one's path, and Infinity. */
export const rerankFrontend: Frontend = {
  ...TEXT_FRONTEND,
  routes: ['/v1/rerank', '/v2/rerank', '/rerank'].map((path) => ({ methods: ['POST'], path, operation: 'predict' })),

  claim: ({ body }) => (body.includes('"texts"') && !body.includes('"documents"') ? 'impossible' : undefined),

  async decode(routed): Promise<TextPayload> {
    const { path } = routed.message;
    const body = bodyOf(routed.message);
    const documents = listAt(body.get('documents'), '"documents"');
    if (documents.length === 0) throw unreadable('"documents" is an empty list; send at least one');
    const fields = field(body, 'rank_fields', textsAt) ?? ['text'];
    const texts = documents.map((document, at) => textOf(document, fields, `"documents"[${at}]`));
    const limit = field(body, 'top_n', countAt);
    const returnsDocuments = field(body, 'return_documents', booleanAt) && !path.startsWith('/v2');
    const echo = (index: number): Writable =>
      path.startsWith('/rerank')
        ? texts[index]!
        : isObject(documents[index])
          ? documents[index]
          : { text: texts[index] };
    const options: TextOptions = {
      activation: field(body, 'raw_scores', booleanAt) ? 'none' : 'sigmoid',
      max_text_tokens: field(body, 'max_tokens_per_doc', countAt),
    };
    await requireTask(routed, 'rerank');
    return {
      extras: without(body, ...READ_HERE),
      answer: (response) => ({
        id: randomUUID(),
        object: 'rerank',
        model: field(body, 'model', stringAt) ?? routed.model.name,
        results: rankedTexts(response, limit).map(({ index, score }) => ({
          index,
          relevance_score: score,
          document: returnsDocuments ? echo(index) : undefined,
        })),
        usage: { prompt_tokens: response.tokens ?? 0, total_tokens: response.tokens ?? 0 },
        meta: { tokens: { input_tokens: response.tokens ?? 0 } },
      }),
      ...ofPairs(stringAt(body.get('query'), '"query"'), texts, options),
    };
  },

  // Cohere's clients read the one key, and Jina's the other.
  error: ({ status, message }) => jsonReply({ message, detail: message }, status),
};

/** Several fields are read as a line each, under their names. */
function textOf(document: Json, fields: readonly string[], where: string): string {
  if (!isObject(document)) return stringAt(document, where);
  const values = fields.map((name) => stringAt(document.get(name), `${where}.${name}`));
  return fields.length === 1 ? values[0]! : values.map((value, at) => `${fields[at]}: ${value}`).join('\n');
}
