import { z } from 'zod';
import type { Protocol } from '../descriptor.js';
import { overHttp } from '../descriptor.js';
import type { Finding, Probe } from '../recognition.js';
import { INPUTS, INSTANCES } from '../shared/examples/layouts.js';
import { ANYTHING } from '../shared/examples/schemas.js';
import { INVOCATIONS_ROUTE, INVOKE_ROUTE, PREDICTIONS_ROUTE, pagedModels } from '../shared/http/probes.js';
import { djlBackend } from './backend.js';
import { djlFrontend } from './frontend.js';

async function recognise(probe: Probe): Promise<Finding | undefined> {
  const ping = (await probe.get('/ping')).as(z.record(z.string(), z.object({ status: z.string() })));
  // Its list of models is on the same port by default, and alone among such lists has a status for each.
  const listed = (await pagedModels(probe))?.filter(({ status }) => status !== undefined) ?? [];
  const models = [...Object.keys(ping ?? {}), ...listed.map(({ modelName }) => modelName)];
  return models.length > 0 ? { product: 'DJL Serving', models } : undefined;
}

export const djl = {
  name: 'djl',
  title: 'DJL',
  callers: {
    summary: '`/ping`, the model list',
    http: djlFrontend,
    example: { path: () => '/invocations', layouts: [INPUTS, INSTANCES], uploads: true, reply: () => ANYTHING },
  },
  backends: [
    overHttp({
      type: 'djl',
      keys: {},
      open: () => djlBackend,
      recognition: { turn: 60, routes: [PREDICTIONS_ROUTE, INVOKE_ROUTE, INVOCATIONS_ROUTE], recognise },
    }),
  ],
} as const satisfies Protocol;
