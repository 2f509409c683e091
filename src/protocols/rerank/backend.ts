import { dig, listAt } from '../../codecs/json/fields.js';
import { parseJson } from '../../codecs/json/read.js';
import type { Writable } from '../../codecs/json/write.js';
import type { Backend } from '../http.js';
import { jsonMessage } from '../shared/http/messages.js';
import { scoresInOrder } from '../shared/text/answers.js';
import { optionsIn, refuseOptions, TEXT_HINTS } from '../shared/text/options.js';
import { ONE_QUERY, queryIn, textsIn, withModel } from '../shared/text/requests.js';
import { answersAt, textFailure, usageIn } from '../shared/text/servers.js';
import { textSignature } from '../shared/text/signatures.js';

export interface RerankOptions {
  readonly route: string;
  readonly maxRows: number;
}

export function rerankBackend({ route, maxRows }: RerankOptions): Backend {
  return {
    protocol: 'rerank',
    operations: ['predict'],
    parameters: true,
    hints: TEXT_HINTS,
    takesText: true,
    ...ONE_QUERY,
    // Each route has its own way to take and return documents.
    relays: ({ path }) => (path === route ? 'freely' : 'ifUnbound'),
    addressed: withModel,
    path: () => route,

    encode(request) {
      const { model, extras } = request;
      const { activation, max_text_tokens, ...rest } = optionsIn(request.parameters);
      const wantsLogits = activation === 'none';
      // Only Infinity, whose route this is, can give them.
      refuseOptions('rerank', { activation: wantsLogits && route !== '/rerank' ? activation : undefined, ...rest });
      const own = {
        model,
        query: queryIn(request),
        documents: textsIn(request),
        raw_scores: wantsLogits || undefined,
        max_tokens_per_doc: max_text_tokens,
      };
      return jsonMessage(new Map<string, Writable | undefined>([...Object.entries(own), ...(extras ?? [])]));
    },

    decode({ body }, request) {
      const json = parseJson(body);
      const results = listAt(dig(json, 'results'), '"results"');
      return { outputs: [scoresInOrder(results, 'relevance_score', request)], tokens: usageIn(json) };
    },

    failure: (reply) => textFailure(reply),
    describe: async () => ({ maxRows, ...textSignature('rerank') }),
    healthy: answersAt('/health'),
  };
}
