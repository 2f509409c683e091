import type { Protocol } from '../descriptor.js';
import { ANYTHING, listOf } from '../shared/examples/schemas.js';
import { TEXTS, textLayout } from '../shared/text/examples.js';
import { TEXT_CALLERS } from '../shared/text/options.js';
import { suitsTask } from '../shared/text/signatures.js';
import { huggingfaceFrontend } from './frontend.js';

export const huggingface = {
  name: 'huggingface',
  title: 'Hugging Face tasks',
  callers: {
    summary: 'feature extraction, sentence similarity, and text and image classification',
    http: huggingfaceFrontend,
    traits: TEXT_CALLERS,
    example: {
      path: () => '',
      suits: suitsTask('embed', 'classify'),
      layouts: [textLayout(['embed', 'classify'], { inputs: TEXTS }, ({ text }) => ({ inputs: text }))],
      reply: () => listOf(ANYTHING),
    },
  },
  backends: [],
} as const satisfies Protocol;
