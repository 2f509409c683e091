import type { Protocol } from '../descriptor.js';
import { ITEM } from '../shared/examples/layouts.js';
import { allOptional, byName, perItem } from '../shared/examples/schemas.js';
import { jsonFrontend } from './frontend.js';

export const json = {
  name: 'json',
  title: 'Plain JSON',
  callers: {
    summary: 'one row or a list of rows',
    http: jsonFrontend,
    example: {
      path: () => '',
      layouts: [ITEM],
      reply: (outputs, ranked) => byName(ranked ? [] : allOptional(outputs), perItem),
    },
  },
  backends: [],
} as const satisfies Protocol;
