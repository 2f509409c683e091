import { file } from '../../core/units.js';
import type { Protocol } from '../descriptor.js';
import { inProcess } from '../descriptor.js';

export const js = {
  name: 'js',
  title: 'JavaScript module',
  callers: null,
  backends: [
    inProcess({
      type: 'js',
      keys: { path: file.describe('The module. It is trusted, and runs with all the rights of the gateway.') },
      open: ({ path }) => ({
        protocol: 'js',
        operations: ['predict'],
        stoppable: true,
        title: `the module ${path}`,
        // The same file from src and from dist, since a worker cannot run TypeScript.
        runner: new URL('../../../dist/protocols/js/runner.js', import.meta.url),
        setup: async () => path,
      }),
      recognition: { extension: '.mjs' },
    }),
  ],
} as const satisfies Protocol;
