import { z } from 'zod';
import { count } from '../../core/units.js';
import type { Protocol } from '../descriptor.js';
import { overHttp } from '../descriptor.js';
import type { Finding, Hints, Probe } from '../recognition.js';
import { framed, listOf, objectOf } from '../shared/examples/schemas.js';
import { TEXT, textLayout } from '../shared/text/examples.js';
import { TEXT_CALLERS } from '../shared/text/options.js';
import { listingOf } from '../shared/text/servers.js';
import { suitsTask } from '../shared/text/signatures.js';
import { rerankBackend } from './backend.js';
import { rerankFrontend } from './frontend.js';

async function recognise(probe: Probe, { route }: Hints): Promise<Finding | undefined> {
  const listing = await listingOf(probe);
  const [product, isNamed] = [listing?.product ?? 'rerank', route.endsWith('rerank')];
  if (listing?.rerankers.length) {
    return {
      product,
      models: listing.rerankers,
      backendName: 'rerank',
      settings: { route: `${listing.prefix}/rerank` },
    };
  }
  // A request with no documents is refused as invalid where the route exists.
  const answer = isNamed ? await probe.post(route, 'application/json', '{}') : undefined;
  if (!answer || ![400, 422].includes(answer.status)) return undefined;
  return { product, models: listing?.others ?? 'unlisted', settings: { route } };
}

export const rerank = {
  name: 'rerank',
  title: 'Cohere and Jina rerank',
  callers: {
    summary: "Cohere v1 and v2, Jina, and Infinity's `/rerank`",
    http: rerankFrontend,
    traits: TEXT_CALLERS,
    example: {
      path: () => '/v1/rerank',
      rivals: [],
      suits: suitsTask('rerank'),
      layouts: [
        textLayout(['rerank'], { model: TEXT, query: TEXT, documents: listOf(TEXT) }, ({ model, query, text }) => ({
          model,
          query,
          documents: [text],
        })),
      ],
      reply: framed({ results: listOf(objectOf({ index: { type: 'integer' }, relevance_score: { type: 'number' } })) }),
    },
  },
  backends: [
    overHttp({
      type: 'rerank',
      keys: {
        route: z
          .enum(['/v1/rerank', '/v2/rerank', '/rerank'])
          .default('/v1/rerank')
          .describe("The server's route, after `url`. Infinity's is `/rerank`."),
        maxRows: count
          .default(1000)
          .describe('The most documents that the server takes at once. A longer list is cut.'),
      },
      open: rerankBackend,
      recognition: { turn: 36, routes: [/(?:\/v[12])?\/rerank$/], recognise },
    }),
  ],
} as const satisfies Protocol;
