import { booleanAt, field, integerAt, stringAt } from '../../codecs/json/fields.js';
import { nested, rowOf } from '../../codecs/json/from-tensor.js';
import { badRequest } from '../../core/errors.js';
import { itemsOf } from '../../core/json.js';
import type { Frontend } from '../http.js';
import { jsonReply, plainError } from '../shared/http/messages.js';
import { matrixIn, requireTask, vectorsIn } from '../shared/text/answers.js';
import type { TextPayload } from '../shared/text/requests.js';
import { bodyOf, ofTexts, TEXT_FRONTEND, textsAt } from '../shared/text/requests.js';

export const ollamaFrontend: Frontend = {
  ...TEXT_FRONTEND,
  routes: [
    { methods: ['POST'], path: '/api/embed', operation: 'predict' },
    { methods: ['POST'], path: '/api/embeddings', operation: 'predict' },
    {
      methods: ['GET'],
      path: '/api/tags',
      answer: ({ models }) =>
        jsonReply({ models: models().map(({ name }) => ({ name, model: name, size: 0, digest: '', details: {} })) }),
    },
  ],

  async decode(routed): Promise<TextPayload> {
    const body = bodyOf(routed.message);
    await requireTask(routed, 'embed');
    if (routed.message.path.startsWith('/api/embeddings')) {
      const texts = [stringAt(body.get('prompt'), '"prompt"')];
      return { answer: (response) => ({ embedding: rowOf(vectorsIn(response), 0) }), ...ofTexts(texts) };
    }
    const input = body.get('input') ?? '';
    // To Ollama, a request with no text asks only that the model be loaded.
    const texts = input === '' || itemsOf(input)?.length === 0 ? [] : textsAt(input, '"input"');
    const dimensions = field(body, 'dimensions', integerAt) || undefined;
    if (dimensions !== undefined && dimensions < 0) throw badRequest('"dimensions" must not be negative');
    const model = field(body, 'model', stringAt) ?? routed.model.name;
    return {
      answer(response) {
        if (texts.length === 0) return { model, embeddings: [] };
        const width = matrixIn(response, 'a vector').shape[1]!;
        const vectors = vectorsIn(response, { normalize: true, dimensions: Math.min(dimensions ?? width, width) });
        return { model, embeddings: nested(vectors), prompt_eval_count: response.tokens };
      },
      ...ofTexts(texts.length > 0 ? texts : ['.'], { truncate: field(body, 'truncate', booleanAt) }),
    };
  },

  error: plainError,
};
