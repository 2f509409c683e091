import { sniffFormat } from '../../codecs/image/file.js';
import { takesPixels } from '../../codecs/image/layout.js';
import { decodeBase64 } from '../../codecs/json/base64.js';
import { booleanAt, countAt, dig, field, objectAt, stringAt } from '../../codecs/json/fields.js';
import { nested, rowOf } from '../../codecs/json/from-tensor.js';
import { badRequest, GatewayError } from '../../core/errors.js';
import type { Json, JsonObject } from '../../core/json.js';
import { isObject, itemsOf } from '../../core/json.js';
import type { Signature } from '../../core/signature.js';
import type { Frontend } from '../http.js';
import { readDocument } from '../shared/handlers/documents.js';
import { plainError } from '../shared/http/messages.js';
import { rankedLabels, similarityPayload, vectorsIn } from '../shared/text/answers.js';
import { activationAt, readingOptions } from '../shared/text/options.js';
import type { TextPayload } from '../shared/text/requests.js';
import { bodyOf, ofPairs, ofTexts, TEXT_FRONTEND, textsAt } from '../shared/text/requests.js';
import { taskOf } from '../shared/text/signatures.js';

/** The default number of classes in an answer about an image. */
const TOP_IMAGE_CLASSES = 5;

/** Nothing in a request names its task, so the model's signature tells. */
export const huggingfaceFrontend: Frontend = {
  ...TEXT_FRONTEND,
  routes: [{ methods: ['POST'], path: '/', operation: 'predict' }],

  async decode({ message, model }): Promise<TextPayload> {
    const signature = await model.signature();
    if (sniffFormat(message.body)) return classifyImage(message.body, undefined, signature);
    const body = bodyOf(message);
    const inputs = body.get('inputs');
    const parameters = field(body, 'parameters', objectAt);
    if (takesImage(signature)) {
      return classifyImage(decodeBase64(stringAt(inputs, '"inputs"'), '"inputs"'), parameters, signature);
    }
    const task = taskOf(signature);
    // Clients put the options of feature extraction at the top level, or with the others.
    const options = new Map([...(parameters ?? []), ...body]);
    if (task === 'classify' || task === 'rerank') return classifyText(inputs, options, signature);
    if (isObject(inputs)) return similarityPayload(inputs, readingOptions(options));
    const normalize = field(options, 'normalize', booleanAt);
    const dimensions = field(options, 'dimensions', countAt);
    return {
      answer(response) {
        const vectors = vectorsIn(response, { normalize, dimensions });
        return typeof inputs === 'string' ? rowOf(vectors, 0) : nested(vectors);
      },
      ...ofTexts(textsAt(inputs, '"inputs"'), {
        normalize: normalize ? undefined : normalize,
        ...readingOptions(options),
      }),
    };
  },

  error: plainError,
};

export function takesImage({ inputs }: Signature): boolean {
  return inputs.length === 1 && inputs[0]!.datatype !== 'BYTES' && takesPixels(inputs[0]!);
}

/** A reranker takes `{"text", "text_pair"}`, or a list of those. */
function classifyText(inputs: Json | undefined, json: JsonObject, signature: Signature): TextPayload {
  if (json.has('candidate_labels')) throw new GatewayError('not_implemented', 'zero-shot classification is not served');
  const activation = field(json, 'function_to_apply', activationAt);
  const limit = field(json, 'top_k', countAt);
  const options = { activation, ...readingOptions(json) };
  const side = (key: string) =>
    (itemsOf(inputs) ?? [inputs]).map((pair) => stringAt(dig(pair, key), `"inputs".${key}`));
  return {
    answer: (response) => rankedLabels(response, signature, activation, limit),
    ...(taskOf(signature) === 'rerank'
      ? ofPairs(side('text'), side('text_pair'), { ...options, activation: activation ?? 'sigmoid' })
      : ofTexts(textsAt(inputs, '"inputs"'), options)),
  };
}

function classifyImage(file: Buffer, parameters: JsonObject | undefined, signature: Signature): TextPayload {
  if (signature.task) throw badRequest('the model takes text, and this is an image');
  const activation = field(parameters, 'function_to_apply', activationAt);
  const limit = field(parameters, 'top_k', countAt) ?? TOP_IMAGE_CLASSES;
  return {
    inputs: [readDocument('', file, undefined)],
    byRow: 'always',
    answer: (response) => rankedLabels(response, signature, activation, limit)[0]!,
  };
}
