import { z } from 'zod';
import { headerValue } from '../../core/units.js';
import type { Protocol } from '../descriptor.js';
import { overHttp } from '../descriptor.js';
import type { Finding, Probe } from '../recognition.js';
import { INSTANCES, ITEM } from '../shared/examples/layouts.js';
import { ANYTHING } from '../shared/examples/schemas.js';
import { INVOKE_ROUTE, PREDICTIONS_ROUTE } from '../shared/http/probes.js';
import { torchserveBackend } from './backend.js';
import { torchserveFrontend } from './frontend.js';

const javaError = z.object({ code: z.number(), type: z.string() });

async function recognise(probe: Probe): Promise<Finding | undefined> {
  const ping = await probe.get('/ping');
  const wantsToken = ping.as(javaError)?.type === 'InvalidKeyException';
  if (!wantsToken) {
    if (!ping.as(z.object({ status: z.string() }))) return undefined;
    if (!/torchserve/i.test((await probe.get('/api-description')).text)) return undefined;
  }
  const notes = wantsToken ? [`It wants its inference key. Add: token: "\${TORCHSERVE_TOKEN}"`] : [];
  return { product: 'TorchServe', models: 'unlisted', notes };
}

export const torchserve = {
  name: 'torchserve',
  title: 'TorchServe',
  callers: {
    summary: '`/explanations`, `/wfpredict`, `/ping`, the read-only model list',
    http: torchserveFrontend,
    example: {
      path: (model) => `/predictions/${model}`,
      otherPaths: { explain: (model) => `/explanations/${model}`, workflow: (model) => `/wfpredict/${model}` },
      rivals: ['djl'],
      layouts: [ITEM, INSTANCES],
      uploads: true,
      reply: () => ANYTHING,
    },
  },
  backends: [
    overHttp({
      type: 'torchserve',
      keys: {
        token: headerValue.optional().describe("TorchServe's inference key."),
        envelope: z.enum(['json', 'kserve']).optional().describe("The server's `service_envelope`, if it has one."),
      },
      open: torchserveBackend,
      recognition: { turn: 10, routes: [PREDICTIONS_ROUTE, INVOKE_ROUTE], recognise },
    }),
  ],
} as const satisfies Protocol;
