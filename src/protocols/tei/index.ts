import { TEXT_TASKS } from '../../core/signature.js';
import type { Protocol } from '../descriptor.js';
import { overHttp } from '../descriptor.js';
import type { Finding, Probe } from '../recognition.js';
import { ANYTHING, listOf } from '../shared/examples/schemas.js';
import { TEXT, TEXTS, textLayout } from '../shared/text/examples.js';
import { TEXT_CALLERS } from '../shared/text/options.js';
import { suitsTask } from '../shared/text/signatures.js';
import { teiBackend, teiInfo } from './backend.js';
import { teiFrontend } from './frontend.js';

async function recognise(probe: Probe): Promise<Finding | undefined> {
  const info = (await probe.get('/info')).as(teiInfo);
  return info && { product: `TEI ${info.version}`.trim(), models: 'one', modelName: info.model_id.split('/').at(-1) };
}

export const tei = {
  name: 'tei',
  title: 'Text Embeddings Inference',
  callers: {
    summary: '`/embed`, `/rerank`, `/predict`, `/similarity`, `/info`; the routes for tokens are relayed',
    http: teiFrontend,
    traits: TEXT_CALLERS,
    example: {
      path: () => '',
      suits: suitsTask(...TEXT_TASKS),
      layouts: [
        textLayout(['embed', 'classify'], { inputs: TEXTS }, ({ text }) => ({ inputs: text })),
        textLayout(['rerank'], { query: TEXT, texts: listOf(TEXT) }, ({ query, text }) => ({ query, texts: [text] })),
      ],
      reply: () => listOf(ANYTHING),
    },
  },
  backends: [
    overHttp({
      type: 'tei',
      keys: {},
      open: () => teiBackend,
      recognition: { turn: 25, routes: [/\/(?:embed|similarity|info)$/], recognise },
    }),
  ],
} as const satisfies Protocol;
