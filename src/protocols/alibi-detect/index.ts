import type { Protocol } from '../descriptor.js';
import { INSTANCES, V2_TENSORS } from '../shared/examples/layouts.js';
import { framed } from '../shared/examples/schemas.js';
import { alibiDetectFrontend } from './frontend.js';

export const alibiDetect = {
  name: 'alibi-detect',
  title: 'Alibi Detect',
  callers: {
    summary: 'a Seldon, TensorFlow or V2 body',
    http: alibiDetectFrontend,
    example: {
      path: () => '/',
      layouts: [INSTANCES, V2_TENSORS],
      reply: framed({ data: { type: 'object' }, meta: { type: 'object' } }),
    },
  },
  backends: [],
} as const satisfies Protocol;
