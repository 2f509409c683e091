import { isObject } from '../../core/json.js';
import type { Protocol } from '../descriptor.js';
import { overHttp } from '../descriptor.js';
import type { Finding, Probe } from '../recognition.js';
import type { Layout } from '../shared/examples/layouts.js';
import { frame, ITEM, under } from '../shared/examples/layouts.js';
import { ANYTHING, anyOf, framed, objectOf, whole } from '../shared/examples/schemas.js';
import { NAMED } from '../shared/http/probes.js';
import { writeColumns } from '../shared/json/instances.js';
import { seldonBackend } from './backend.js';
import { seldonFrontend } from './frontend.js';

const TABLE = frame('names', 'ndarray');

/** A table of several columns, or else the one matrix that the model takes. */
const NDARRAY: Layout = {
  write(row, bound) {
    const { inputs } = bound;
    const table = isObject(row) && row.size > 1 ? TABLE.write(row, bound) : undefined;
    return table ?? (inputs.length > 1 ? undefined : { ndarray: writeColumns(inputs, false, { bytes: 'b64' }) });
  },
  schema(signature) {
    const { inputs } = signature;
    const matrix = inputs.length > 1 ? undefined : objectOf({ ndarray: inputs[0] ? whole(inputs[0]) : ANYTHING });
    const forms = [TABLE.schema(signature), matrix].filter((form) => form !== undefined);
    return forms.length > 0 ? anyOf(forms) : undefined;
  },
};

async function recognise(probe: Probe): Promise<Finding | undefined> {
  const metadata = (await probe.get('/api/v1.0/metadata')).as(NAMED);
  if (!metadata && (await probe.get('/health/ping')).text.trim() !== 'pong') return undefined;
  return { product: 'Seldon Core v1', models: 'one', modelName: metadata?.name };
}

export const seldon = {
  name: 'seldon',
  title: 'Seldon',
  callers: {
    summary: 'health, metadata; feedback is relayed',
    http: seldonFrontend,
    example: {
      path: () => '/api/v1.0/predictions',
      layouts: [under('data', NDARRAY), under('jsonData', ITEM)],
      reply: framed({ data: { type: 'object' }, meta: { type: 'object' } }),
    },
  },
  backends: [
    overHttp({
      type: 'seldon',
      keys: {},
      open: () => seldonBackend,
      recognition: { turn: 40, routes: [/\/api\/v[01]\.[01]\/predictions$/], recognise },
    }),
  ],
} as const satisfies Protocol;
