import { z } from 'zod';
import { dig, listAt } from '../../codecs/json/fields.js';
import { parseJson } from '../../codecs/json/read.js';
import { readTensor } from '../../codecs/json/read-tensor.js';
import { badReply } from '../../core/errors.js';
import type { InferRequest } from '../../core/inference.js';
import type { Json } from '../../core/json.js';
import { activated } from '../../core/scores.js';
import type { Signature, TextTask } from '../../core/signature.js';
import { TEXT_TASKS } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import type { Backend } from '../http.js';
import { jsonMessage } from '../shared/http/messages.js';
import { readMetadata } from '../shared/http/metadata.js';
import { scoresInOrder } from '../shared/text/answers.js';
import { optionsIn, refuseOptions, TEXT_HINTS } from '../shared/text/options.js';
import { ONE_QUERY, queryIn, textsIn } from '../shared/text/requests.js';
import { textFailure } from '../shared/text/servers.js';
import { classesOf, textSignature } from '../shared/text/signatures.js';
import { KIND_OF, ROUTE_OF } from './tasks.js';

export const teiInfo = z.object({
  model_id: z.string(),
  model_type: z.record(z.string(), z.object({ id2label: z.record(z.string(), z.string()).optional() })),
  max_client_batch_size: z.int().min(1),
  version: z.string().catch(''),
});

const taskIn = ({ signature }: InferRequest): TextTask => signature.task ?? 'embed';

export const teiBackend: Backend = {
  protocol: 'tei',
  operations: ['predict', 'relay'],
  parameters: true,
  hints: TEXT_HINTS,
  takesText: true,
  ...ONE_QUERY,
  relays: () => 'freely',
  relayedHeaders: /^x-(compute-\w+|\w+-time)$/,
  path: (request) => request.relay?.path || `/${ROUTE_OF[taskIn(request)]}`,

  encode(request) {
    const { activation, max_text_tokens, truncation_direction: side, ...options } = optionsIn(request.parameters);
    refuseOptions('tei', { max_text_tokens });
    const [task, texts] = [taskIn(request), textsIn(request)];
    const inputs = task === 'embed' ? texts : texts.map((text) => [text]);
    return jsonMessage({
      ...(task === 'rerank' ? { query: queryIn(request), texts } : { inputs }),
      ...options,
      truncation_direction: side && (side === 'left' ? 'Left' : 'Right'),
      raw_scores: activation && true,
    });
  },

  decode({ body, headers }, request) {
    const json = parseJson(body);
    const task = taskIn(request);
    const tokens = Number(headers['x-compute-tokens']) || undefined;
    if (task === 'embed') return { outputs: [readTensor('embedding', json, 'FP32')], tokens };
    const rows = listAt(json, 'the body');
    const scores = task === 'rerank' ? scoresInOrder(rows, 'score', request) : byLabel(rows, request.signature);
    return { outputs: [activated(scores, optionsIn(request.parameters).activation ?? 'none')], tokens };
  },

  failure: (reply) => textFailure(reply),

  async describe(_model, _selector, get) {
    const info = await readMetadata(get, '/info', teiInfo);
    const task = TEXT_TASKS.find((each) => info?.model_type[KIND_OF[each]]) ?? 'embed';
    const labels = task === 'classify' ? Object.values(info?.model_type.classifier?.id2label ?? {}) : undefined;
    return { maxRows: info?.max_client_batch_size ?? 32, ...textSignature(task, labels?.length, labels) };
  },

  healthy: async (get) => (await get('/health')).status === 200,
};

/** Ranked labels, back in the order of the classes. */
function byLabel(rows: readonly Json[], signature: Signature): Tensor {
  const scores = rows.map((row) => {
    const byName = new Map(listAt(row, 'each row').map((each) => [dig(each, 'label'), dig(each, 'score')]));
    return (classesOf(signature).labels ?? []).map((label) => byName.get(label) ?? null);
  });
  const tensor = readTensor('scores', scores, 'FP32');
  if (tensor.nulls) throw badReply('it lacks the score of a label that /info lists');
  return tensor;
}
