import { z } from 'zod';
import type { Protocol } from '../descriptor.js';
import { overGrpc, overHttp } from '../descriptor.js';
import type { Finding, Hints, Probe } from '../recognition.js';
import { INPUTS, INSTANCES } from '../shared/examples/layouts.js';
import { allOptional, anyOf, listOf, namedOrBare, objectOf, row, whole } from '../shared/examples/schemas.js';
import { MODEL_ROUTE } from '../shared/http/probes.js';
import { tfservingBackend } from './backend.js';
import { tfservingFrontend } from './frontend.js';
import { TF_FINDING } from './traits.js';

async function recognise(probe: Probe, { model }: Hints): Promise<Finding | undefined> {
  const refusal = (await probe.get('/v1/models')).as(z.object({ error: z.string() }))?.error ?? '';
  const status = model === undefined ? undefined : await probe.get(`/v1/models/${encodeURIComponent(model)}`);
  const isIt = /model name|Malformed request/i.test(refusal) || status?.text.includes('"model_version_status"');
  return isIt ? TF_FINDING : undefined;
}

const grpcBackend = () => import('./grpc-backend.js');

export const tfserving = {
  name: 'tfserving',
  title: 'TF Serving',
  callers: {
    summary: 'status, metadata; `:classify` and `:regress` are relayed',
    http: tfservingFrontend,
    grpc: async () => (await import('./grpc-frontend.js')).tfservingGrpcFrontend,
    traits: { readsMetadata: true },
    example: {
      path: (model) => `/v1/models/${model}:predict`,
      rivals: ['kserve-v1'],
      layouts: [INSTANCES, INPUTS],
      reply: (outputs) =>
        anyOf([
          objectOf({ predictions: listOf(namedOrBare(allOptional(outputs), row)) }),
          objectOf({ outputs: namedOrBare(allOptional(outputs), whole) }),
        ]),
    },
  },
  backends: [
    overHttp({
      type: 'tfserving',
      keys: {},
      open: () => tfservingBackend,
      recognition: { turn: 50, routes: [MODEL_ROUTE], recognise },
    }),
    overGrpc({
      type: 'tfserving-grpc',
      keys: {},
      open: async () => (await grpcBackend()).tfservingGrpcBackend,
      recognition: { turn: 20, recognise: async (ask) => (await grpcBackend()).recognise(ask) },
    }),
  ],
} as const satisfies Protocol;
