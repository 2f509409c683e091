import type { Protocol } from '../descriptor.js';
import { overHttp } from '../descriptor.js';
import type { Finding, Probe } from '../recognition.js';
import { INSTANCES } from '../shared/examples/layouts.js';
import { ANYTHING, framed } from '../shared/examples/schemas.js';
import { MODEL_ROUTE, NAME_LIST } from '../shared/http/probes.js';
import { kserveBackend } from './backend.js';
import { kserveFrontend } from './frontend.js';

async function recognise(probe: Probe): Promise<Finding | undefined> {
  const models = (await probe.get('/v1/models')).as(NAME_LIST)?.models;
  return models && { product: 'KServe', models };
}

export const kserveV1 = {
  name: 'kserve-v1',
  title: 'KServe V1',
  callers: {
    summary: '`:explain`, list, ready; CloudEvents are relayed',
    http: kserveFrontend,
    example: {
      path: (model) => `/v1/models/${model}:predict`,
      otherPaths: { explain: (model) => `/v1/models/${model}:explain` },
      layouts: [INSTANCES],
      reply: framed({ predictions: ANYTHING }),
    },
  },
  backends: [
    overHttp({
      type: 'kserve-v1',
      keys: {},
      open: () => kserveBackend,
      recognition: { turn: 30, routes: [MODEL_ROUTE], recognise },
    }),
  ],
} as const satisfies Protocol;
