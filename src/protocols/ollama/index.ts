import type { Protocol } from '../descriptor.js';
import { framed, listOf } from '../shared/examples/schemas.js';
import { TEXT, TEXTS, textLayout, VECTOR } from '../shared/text/examples.js';
import { TEXT_CALLERS } from '../shared/text/options.js';
import { suitsTask } from '../shared/text/signatures.js';
import { ollamaFrontend } from './frontend.js';

export const ollama = {
  name: 'ollama',
  title: 'Ollama embeddings',
  callers: {
    summary: '`/api/embed`, the older `/api/embeddings`, and `/api/tags`',
    http: ollamaFrontend,
    traits: TEXT_CALLERS,
    example: {
      path: () => '/api/embed',
      rivals: [],
      suits: suitsTask('embed'),
      layouts: [textLayout(['embed'], { model: TEXT, input: TEXTS }, ({ model, text }) => ({ model, input: text }))],
      reply: framed({ embeddings: listOf(VECTOR) }),
    },
  },
  backends: [],
} as const satisfies Protocol;
