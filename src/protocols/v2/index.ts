import { z } from 'zod';
import type { Protocol } from '../descriptor.js';
import { overGrpc, overHttp } from '../descriptor.js';
import type { Finding, Hints, Probe } from '../recognition.js';
import { V2_TENSORS } from '../shared/examples/layouts.js';
import { objectOf, v2Tensors } from '../shared/examples/schemas.js';
import { MODEL_ROUTE, NAME_LIST, NAMED } from '../shared/http/probes.js';
import { v2Backend } from './backend.js';
import { v2Frontend } from './frontend.js';

const repositoryIndex = z.array(z.object({ name: z.string(), state: z.string().optional() }));

async function recognise(probe: Probe, { route }: Hints): Promise<Finding | undefined> {
  const server = (await probe.get('/v2')).as(NAMED);
  // Every KServe model takes V1, but a custom one takes V2 only if it was written to.
  if (!server || (server.name === 'kserve' && !route.startsWith('/v2'))) return undefined;
  const index = (await probe.post('/v2/repository/index', 'application/json', '{"ready":true}')).as(repositoryIndex);
  const models =
    index?.filter(({ state }) => state === 'READY').map(({ name }) => name) ??
    (await probe.get('/v2/models')).as(NAME_LIST)?.models;
  return { product: `${server.name} ${server.version}`.trim(), models: models ?? 'unlisted' };
}

const keys = {
  modelControl: z
    .boolean()
    .default(false)
    .describe("Pass callers' load and unload on to every replica. A load can carry files, and so run code there."),
};

const grpcBackend = () => import('./grpc-backend.js');

export const v2 = {
  name: 'v2',
  title: 'V2 (Open Inference)',
  callers: {
    summary:
      'JSON, binary and raw tensors; health, metadata, `/config`, statistics, repository index, load and unload, `classification`, gzip and deflate',
    http: v2Frontend,
    grpc: async () => (await import('./grpc-frontend.js')).v2GrpcFrontend,
    traits: {
      readsMetadata: true,
      needsTensors: true,
      serverHints: ['content_type', 'headers', 'priority', 'timeout'],
    },
    example: {
      path: (model) => `/v2/models/${model}/infer`,
      rivals: [],
      layouts: [V2_TENSORS],
      reply: (outputs) => objectOf({ model_name: { type: 'string' }, outputs: v2Tensors(outputs) }),
    },
  },
  backends: [
    overHttp({
      type: 'v2',
      keys,
      open: ({ modelControl }) => ({ ...v2Backend, controlsModels: modelControl }),
      recognition: { turn: 20, routes: [MODEL_ROUTE, /\/v2$/], recognise },
    }),
    overGrpc({
      type: 'v2-grpc',
      keys,
      open: async ({ modelControl }) => ({ ...(await grpcBackend()).v2GrpcBackend, controlsModels: modelControl }),
      recognition: { turn: 10, recognise: async (ask) => (await grpcBackend()).recognise(ask) },
    }),
  ],
} as const satisfies Protocol;
