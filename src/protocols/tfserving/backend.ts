import { z } from 'zod';
import { objectAt } from '../../codecs/json/fields.js';
import { layoutOf } from '../../codecs/json/layout.js';
import { fieldsOf } from '../../codecs/json/pivot.js';
import { isB64, jsonRows } from '../../codecs/json/to-tensor.js';
import { jsonText } from '../../codecs/json/write.js';
import type { VersionState } from '../../core/catalog.js';
import { attempt, badRequest } from '../../core/errors.js';
import type { Json } from '../../core/json.js';
import { isObject } from '../../core/json.js';
import type { Selector } from '../../core/signature.js';
import type { Get } from '../http.js';
import type { Keys } from '../shared/carry/envelope.js';
import { columnsAt } from '../shared/carry/envelope.js';
import type { Kinds } from '../shared/carry/kinds.js';
import { carrying, carryJson, plainJson } from '../shared/carry/request.js';
import { failureOf } from '../shared/http/failure.js';
import { jsonMessage } from '../shared/http/messages.js';
import { readMetadata } from '../shared/http/metadata.js';
import { writeColumns, writeRows } from '../shared/json/instances.js';
import { parseTfJson } from './json.js';
import { byKey, toSignature } from './signature.js';
import { isAvailable } from './status.js';
import { TF_TRAITS } from './traits.js';

const tensorInfos = z
  .record(
    z.string(),
    z.object({
      dtype: z.string(),
      tensor_shape: z
        .object({
          dim: z.array(z.object({ size: z.union([z.string(), z.int()]) })).optional(),
          unknown_rank: z.boolean().optional(),
        })
        .optional(),
    }),
  )
  .optional();
const metadata = z.object({
  model_spec: z.object({ version: z.coerce.string().optional() }).optional(),
  metadata: z.object({
    signature_def: z.object({
      signature_def: z.record(
        z.string(),
        z.object({ inputs: tensorInfos, outputs: tensorInfos, method_name: z.string().optional() }),
      ),
    }),
  }),
});
const status = z.object({
  model_version_status: z.array(
    z.object({
      version: z.coerce.string(),
      state: z.enum(['UNKNOWN', 'START', 'LOADING', 'AVAILABLE', 'UNLOADING', 'END']).catch('UNKNOWN'),
      status: z
        .object({ error_code: z.string(), error_message: z.string() })
        .catch({ error_code: 'OK', error_message: '' }),
    }),
  ),
});

async function versionStates(model: string, selector: Selector, get: Get): Promise<VersionState[] | undefined> {
  return (await readMetadata(get, modelPath(model, selector), status))?.model_version_status;
}

function modelPath(model: string, { version, label }: Selector): string {
  const base = `/v1/models/${encodeURIComponent(model)}`;
  if (version !== undefined) return `${base}/versions/${encodeURIComponent(version)}`;
  return label === undefined ? base : `${base}/labels/${encodeURIComponent(label)}`;
}

export const tfservingBackend = carrying({
  ...TF_TRAITS,
  operations: ['predict', 'classify', 'regress'],
  forms: ['inputs', 'instances'],
  // Only the columnar form can hold every shape.
  defaultForm: () => 'inputs',
  relays: () => 'freely',
  carry(message, { inputs }) {
    const json = plainJson(message);
    if (!isObject(json) || !message.path.endsWith(':predict')) return 'whole';
    // Each value is read as its declared type, so only the shapes have to agree.
    if (json.has('instances')) return carryJson(message, json, { lists: [['instances']], survey });
    // An input without a batch axis holds for the whole call, and only the binding knows which those are.
    const allRows = !json.has('signature_name') && inputs.every(({ shape }) => !shape || shape[0] === -1);
    return allRows ? carryJson(message, json, { lists: columnsAt(json, 'inputs'), survey }) : undefined;
  },
  path: (request) => `${modelPath(request.model, request)}:${request.operation}`,

  encode({ inputs, form, named, signature, signatureName }) {
    const byName = named || signature.inputs.length > 1;
    const options = { bytes: 'b64' } as const;
    return jsonMessage(
      form === 'instances'
        ? { signature_name: signatureName, instances: writeRows(inputs, byName, options) }
        : { signature_name: signatureName, inputs: writeColumns(inputs, byName, options) },
    );
  },

  decode(reply) {
    const body = objectAt(parseTfJson(reply.body), 'the body');
    const value = body.get('outputs') ?? body.get('predictions');
    if (value === undefined) throw badRequest('it has neither "outputs" nor "predictions"');
    // The order of keys varies from call to call.
    const rows =
      Array.isArray(value) && value.every(isObject) ? value.map((row) => new Map([...row].sort(byKey))) : value;
    if (!isObject(value) || isB64(value)) return { outputs: [jsonRows('', rows)] };
    return { outputs: [...value].sort(byKey).map(([name, column]) => jsonRows(name, column)) };
  },

  failure: (reply) => failureOf(reply, [['error']]),

  async describe(model, selector, get) {
    const found = await readMetadata(get, `${modelPath(model, selector)}/metadata`, metadata, selector);
    if (!found) return { inputs: [], outputs: [] };
    return toSignature(found.metadata.signature_def.signature_def, selector, found.model_spec?.version);
  },

  versionStates,
  ready: async (model, selector, get) => isAvailable(await versionStates(model, selector, get)),

  // There is no health route over REST. A live server refuses this path with a 400.
  healthy: async (get) => (await get('/v1/models')).status < 500,
});

function survey(kinds: Kinds, rows: Json, keys: Keys): void {
  const tensors = (Array.isArray(rows) && attempt(() => fieldsOf(rows, false))) || new Map([['', rows]]);
  for (const [name, column] of tensors) {
    const { shape, ragged } = layoutOf(column);
    kinds.add(JSON.stringify([keys, name]), ragged ? `ragged ${jsonText(column)}` : `${shape.slice(1)}`);
  }
}
