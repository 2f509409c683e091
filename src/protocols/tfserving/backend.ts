import { z } from 'zod';
import { parseJson } from '../../codecs/json/read.js';
import { isB64, jsonRows } from '../../codecs/json/to-tensor.js';
import { badRequest } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import type { Selector } from '../../core/signature.js';
import type { Backend } from '../http.js';
import { failureOf } from '../shared/http/failure.js';
import { jsonMessage } from '../shared/http/messages.js';
import { readMetadata } from '../shared/http/metadata.js';
import { objectAt } from '../shared/json/fields.js';
import { writeColumns, writeRows } from '../shared/json/instances.js';
import { toSignature } from './signature.js';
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
      signature_def: z.record(z.string(), z.object({ inputs: tensorInfos, outputs: tensorInfos })),
    }),
  }),
});
const status = z.object({ model_version_status: z.array(z.object({ state: z.string() })) });

function modelPath(model: string, { version, label }: Selector): string {
  const base = `/v1/models/${encodeURIComponent(model)}`;
  if (version !== undefined) return `${base}/versions/${encodeURIComponent(version)}`;
  return label === undefined ? base : `${base}/labels/${encodeURIComponent(label)}`;
}

export const tfservingBackend: Backend = {
  ...TF_TRAITS,
  operations: ['predict', 'classify', 'regress'],
  forms: ['inputs', 'instances'],
  // Only the columnar form can hold every shape.
  defaultForm: () => 'inputs',
  canRelay: () => true,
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
    const body = objectAt(parseJson(reply.body), 'the body');
    const value = body.get('outputs') ?? body.get('predictions');
    if (value === undefined) throw badRequest('it has neither "outputs" nor "predictions"');
    if (!isObject(value) || isB64(value)) return { outputs: [jsonRows('', value)] };
    return { outputs: Array.from(value, ([name, rows]) => jsonRows(name, rows)) };
  },

  failure: (reply) => failureOf(reply, [['error']]),

  async describe(model, selector, get) {
    const found = await readMetadata(get, `${modelPath(model, selector)}/metadata`, metadata, selector);
    if (!found) return { inputs: [], outputs: [] };
    return toSignature(found.metadata.signature_def.signature_def, selector, found.model_spec?.version);
  },

  async ready(model, selector, get) {
    const found = await readMetadata(get, modelPath(model, selector), status);
    return found?.model_version_status.some(({ state }) => state === 'AVAILABLE') ?? false;
  },

  // There is no health route over REST. A live server refuses this path with a 400.
  healthy: async (get) => (await get('/v1/models')).status < 500,
};
