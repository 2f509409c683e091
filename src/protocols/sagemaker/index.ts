import { z } from 'zod';
import type { Protocol } from '../descriptor.js';
import { overHttp } from '../descriptor.js';
import type { Finding, Probe } from '../recognition.js';
import { INPUTS, INSTANCES } from '../shared/examples/layouts.js';
import { ANYTHING } from '../shared/examples/schemas.js';
import { INVOCATIONS_ROUTE, INVOKE_ROUTE, pagedModels, refusalAtInvocations } from '../shared/http/probes.js';
import { sagemakerBackend } from './backend.js';
import { sagemakerFrontend } from './frontend.js';

async function recognise(probe: Probe): Promise<Finding | undefined> {
  const refusal = await refusalAtInvocations(probe);
  if (!refusal) return undefined;
  const product = 'SageMaker container';
  const models = (await pagedModels(probe))?.map(({ modelName }) => modelName);
  if (models) return { product, models, settings: { multiModel: true } };
  const hasRoute = refusal.status >= 400 && ![401, 403, 404, 405, 501].includes(refusal.status);
  return hasRoute ? { product, models: 'one' } : undefined;
}

export const sagemaker = {
  name: 'sagemaker',
  title: 'SageMaker',
  callers: {
    summary: '`/ping`, the model list',
    http: sagemakerFrontend,
    example: { path: () => '/invocations', layouts: [INSTANCES, INPUTS], uploads: true, reply: () => ANYTHING },
  },
  backends: [
    overHttp({
      type: 'sagemaker',
      keys: {
        multiModel: z.boolean().default(false).describe('Call `/models/{name}/invoke` instead of `/invocations`.'),
      },
      open: sagemakerBackend,
      // Last, since any server with `/ping` and `/invocations` keeps its contract.
      recognition: { turn: 100, routes: [INVOKE_ROUTE, INVOCATIONS_ROUTE], recognise },
    }),
  ],
} as const satisfies Protocol;
