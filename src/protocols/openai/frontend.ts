import { booleanAt, countAt, field, oneOf, stringAt, without } from '../../codecs/json/fields.js';
import { rowOf } from '../../codecs/json/from-tensor.js';
import { cast } from '../../core/cast.js';
import type { ModelView } from '../../core/catalog.js';
import { attempt } from '../../core/errors.js';
import { rawOf } from '../../core/raw.js';
import { sliceRows } from '../../core/rows.js';
import type { Frontend } from '../http.js';
import { jsonReply } from '../shared/http/messages.js';
import { requireTask, vectorsIn } from '../shared/text/answers.js';
import { readingOptions } from '../shared/text/options.js';
import type { TextPayload } from '../shared/text/requests.js';
import { bodyOf, ofTexts, TEXT_FRONTEND, textsAt } from '../shared/text/requests.js';

const READ_HERE = ['model', 'input', 'encoding_format', 'user'];

const entryOf = ({ name }: ModelView) => ({ id: name, object: 'model', created: 0, owned_by: 'tensorgate' });

export const openaiFrontend: Frontend = {
  ...TEXT_FRONTEND,
  routes: [
    { methods: ['POST'], path: '/v1/embeddings', operation: 'predict' },
    { methods: ['POST'], path: '/embeddings', operation: 'predict' },
    { methods: ['POST'], path: '/v1/chat/completions', operation: 'relay' },
    { methods: ['POST'], path: '/v1/completions', operation: 'relay' },
    {
      methods: ['GET'],
      path: '/v1/models',
      preferred: true,
      // KServe's callers read `models` from the same path.
      answer: ({ models }) =>
        jsonReply({ models: models().map(({ name }) => name), object: 'list', data: models().map(entryOf) }),
    },
    {
      methods: ['GET'],
      path: '/v1/models/{model}',
      // TF Serving's callers may refuse a key that they do not know, so this path has one answer or the other.
      claims: ({ headers }) => /openai/i.test(headers['user-agent'] ?? ''),
      answer: ({ model }) => jsonReply(entryOf(model())),
    },
  ],

  async decode(routed): Promise<TextPayload> {
    const body = bodyOf(routed.message);
    const texts = textsAt(body.get('input'), '"input"');
    const isBase64 = field(body, 'encoding_format', oneOf('float', 'base64')) === 'base64';
    const dimensions = field(body, 'dimensions', countAt);
    const model = field(body, 'model', stringAt) ?? routed.model.name;
    // These are no part of the protocol, and other servers give the same names other types.
    const options = attempt(() => ({ normalize: field(body, 'normalize', booleanAt), ...readingOptions(body) }));
    await requireTask(routed, 'embed');
    return {
      extras: without(body, ...READ_HERE),
      answer(response) {
        const vectors = vectorsIn(response, { dimensions });
        const floats = isBase64 ? cast(vectors, 'FP32') : undefined;
        const data = texts.map((_, index) => ({
          object: 'embedding',
          index,
          embedding: floats ? rawOf(sliceRows(floats, index, index + 1)).toString('base64') : rowOf(vectors, index),
        }));
        const { tokens = 0 } = response;
        return { object: 'list', data, model, usage: { prompt_tokens: tokens, total_tokens: tokens } };
      },
      ...ofTexts(texts, options),
    };
  },

  error: ({ status, code, message }) =>
    jsonReply(
      { error: { message, type: status < 500 ? 'invalid_request_error' : 'server_error', param: null, code } },
      status,
    ),
};
