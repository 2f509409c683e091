import { count } from '../../core/units.js';
import type { Protocol } from '../descriptor.js';
import { overHttp } from '../descriptor.js';
import type { Finding, Hints, Probe } from '../recognition.js';
import { anyOf, framed, listOf, objectOf } from '../shared/examples/schemas.js';
import { TEXT, TEXTS, textLayout, VECTOR } from '../shared/text/examples.js';
import { TEXT_CALLERS } from '../shared/text/options.js';
import { listingOf } from '../shared/text/servers.js';
import { suitsTask } from '../shared/text/signatures.js';
import { openaiBackend } from './backend.js';
import { openaiFrontend } from './frontend.js';

async function recognise(probe: Probe, { url, route }: Hints): Promise<Finding | undefined> {
  const listing = route.endsWith('rerank') ? undefined : await listingOf(probe);
  if (!listing || (listing.others.length === 0 && listing.rerankers.length > 0)) return undefined;
  const { product, prefix, others, rerankers } = listing;
  return { product, models: others, settings: { url: url + prefix }, isPartial: rerankers.length > 0 };
}

export const openai = {
  name: 'openai',
  title: 'OpenAI embeddings',
  callers: {
    summary: 'floats or base64, `dimensions`, usage, the list of models; chat and completions are relayed',
    http: openaiFrontend,
    traits: TEXT_CALLERS,
    example: {
      path: () => '/v1/embeddings',
      rivals: [],
      suits: suitsTask('embed'),
      layouts: [textLayout(['embed'], { model: TEXT, input: TEXTS }, ({ model, text }) => ({ model, input: text }))],
      reply: framed({ data: listOf(objectOf({ embedding: anyOf([VECTOR, TEXT]) })) }),
    },
  },
  backends: [
    overHttp({
      type: 'openai',
      keys: {
        maxRows: count.default(2048).describe('The most texts that the server takes at once. A longer list is cut.'),
      },
      open: openaiBackend,
      recognition: { turn: 35, routes: [/(?:\/v1)?\/(?:embeddings|(?:chat\/)?completions)$/, /\/v1$/], recognise },
    }),
  ],
} as const satisfies Protocol;
