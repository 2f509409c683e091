import { booleanAt, countAt, field, objectAt, stringAt } from '../../codecs/json/fields.js';
import { nested } from '../../codecs/json/from-tensor.js';
import { unreadable } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import { isList, itemsOf, PackedList } from '../../core/json.js';
import type { HttpReply } from '../../core/message.js';
import { VERSION } from '../../core/version.js';
import type { Frontend, Lookup, Route, RoutedMessage } from '../http.js';
import { emptyReply, jsonReply } from '../shared/http/messages.js';
import { rankedLabels, rankedTexts, requireTask, similarityPayload, vectorsIn } from '../shared/text/answers.js';
import { readingOptions } from '../shared/text/options.js';
import type { TextPayload } from '../shared/text/requests.js';
import { bodyOf, ofPairs, ofTexts, TEXT_FRONTEND, textsAt } from '../shared/text/requests.js';
import { classesOf, MAX_TEXTS, taskOf } from '../shared/text/signatures.js';
import { KIND_OF, ROUTE_OF } from './tasks.js';

const POST = ['POST'];

const ERROR_TYPES: Readonly<Record<number, string>> = {
  429: 'Overloaded',
  502: 'Backend',
  503: 'Unhealthy',
  504: 'Backend',
};

export const teiFrontend: Frontend = {
  ...TEXT_FRONTEND,
  routes: [
    ...['/embed', '/rerank', '/predict', '/similarity', '/'].map(
      (path): Route => ({ methods: POST, path, operation: 'predict' }),
    ),
    ...['/embed_all', '/embed_sparse', '/tokenize', '/decode'].map(
      (path): Route => ({ methods: POST, path, operation: 'relay' }),
    ),
    { methods: ['GET'], path: '/info', answer: info },
    { methods: ['GET'], path: '/health', open: true, answer: ({ accepting }) => emptyReply(accepting ? 200 : 503) },
  ],

  claim({ path, body }) {
    if (path.startsWith('/rerank'))
      return body.includes('"documents"') && !body.includes('"texts"') ? 'impossible' : undefined;
    return path === '/' || !body.includes('"inputs"') ? 'unlikely' : undefined;
  },

  async decode(routed) {
    const body = bodyOf(routed.message);
    const route =
      routed.message.path.replaceAll('/', '') || ROUTE_OF[taskOf(await routed.model.signature()) ?? 'embed'];
    if (route === 'rerank') return rerank(body, routed);
    if (route === 'predict') return predict(body, routed);
    await requireTask(routed, 'embed');
    if (route === 'embed') return embed(body);
    return similarityPayload(
      objectAt(body.get('inputs'), '"inputs"'),
      readingOptions(field(body, 'parameters', objectAt)),
    );
  },

  encode(response, payload: TextPayload) {
    const reply = TEXT_FRONTEND.encode(response, payload);
    return { ...reply, headers: { 'x-compute-tokens': response.tokens?.toString(), ...reply.headers } };
  },

  error: ({ status, message }) =>
    jsonReply({ error: message, error_type: ERROR_TYPES[status] ?? 'Validation' }, status),
};

function embed(body: JsonObject): TextPayload {
  const normalize = field(body, 'normalize', booleanAt) ?? true;
  const dimensions = field(body, 'dimensions', countAt);
  return {
    answer: (response) => nested(vectorsIn(response, { normalize, dimensions })),
    ...ofTexts(textsAt(body.get('inputs'), '"inputs"'), {
      normalize: normalize ? undefined : false,
      ...readingOptions(body),
    }),
  };
}

async function rerank(body: JsonObject, routed: RoutedMessage): Promise<TextPayload> {
  const texts = textsAt(body.get('texts'), '"texts"');
  const activation = field(body, 'raw_scores', booleanAt) ? 'none' : 'sigmoid';
  const withText = field(body, 'return_text', booleanAt);
  await requireTask(routed, 'rerank');
  return {
    answer: (response) =>
      rankedTexts(response).map((each) => ({ ...each, text: withText ? texts[each.index] : undefined })),
    ...ofPairs(stringAt(body.get('query'), '"query"'), texts, { activation, ...readingOptions(body) }),
  };
}

/** `inputs` is a text, a pair, or a list of lists that each hold one of those. */
async function predict(body: JsonObject, routed: RoutedMessage): Promise<TextPayload> {
  const inputs = body.get('inputs');
  const isBatch = isList(itemsOf(inputs)?.[0]) && !(inputs instanceof PackedList);
  const rows = (isBatch ? itemsOf(inputs)! : [inputs]).map((row) => textsAt(row, '"inputs"'));
  const signature = await requireTask(routed, 'classify', 'rerank');
  const width = taskOf(signature) === 'rerank' ? 2 : 1;
  if (rows.some(({ length }) => length !== width)) {
    throw unreadable(
      width === 2
        ? 'the model takes pairs; send ["query", "text"], or a list of those'
        : 'the model takes single texts; send "a", or [["a"], ["b"]] for several',
    );
  }
  const activation = field(body, 'raw_scores', booleanAt) ? 'none' : width === 2 ? 'sigmoid' : undefined;
  const options = { activation, ...readingOptions(body) } as const;
  const [firsts, lasts] = [rows.map((row) => row[0]!), rows.map((row) => row.at(-1)!)];
  return {
    answer(response) {
      const ranked = rankedLabels(response, signature, activation);
      return isBatch ? ranked : ranked[0]!;
    },
    ...(width === 2 ? ofPairs(firsts, lasts, options) : ofTexts(lasts, options)),
  };
}

async function info({ model }: Lookup): Promise<HttpReply> {
  const signature = await model().signature();
  const task = taskOf(signature) ?? 'embed';
  const labels = [...(classesOf(signature).labels ?? ['LABEL_0']).entries()];
  const classes = {
    id2label: new Map(labels.map(([id, label]) => [String(id), label])),
    label2id: new Map(labels.map(([id, label]) => [label ?? `LABEL_${id}`, id])),
  };
  return jsonReply({
    model_id: model().name,
    served_model_name: model().name,
    model_type: { [KIND_OF[task]]: task === 'embed' ? {} : classes },
    max_client_batch_size: MAX_TEXTS,
    version: VERSION,
  });
}
