import { without } from '../../codecs/json/fields.js';
import { jsonRows } from '../../codecs/json/to-tensor.js';
import type { Writable } from '../../codecs/json/write.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import { isList, isObject, type JsonObject } from '../../core/json.js';
import { carrying, carryJson, plainJson } from '../shared/carry/request.js';
import { opaqueOutput } from '../shared/handlers/documents.js';
import { inOrder } from '../shared/handlers/negotiation.js';
import { failureOf, jsonOf, upstreamError } from '../shared/http/failure.js';
import { jsonMessage } from '../shared/http/messages.js';
import { writeRows } from '../shared/json/instances.js';
import { asMatrix } from '../shared/json/tables.js';
import { isCloudEvent } from './events.js';

const modelPath = (model: string): string => `/v1/models/${encodeURIComponent(model)}`;

export const kserveBackend = carrying({
  protocol: 'kserve-v1',
  operations: ['predict', 'explain'],
  parameters: true,
  forms: ['instances', 'matrix', 'frames'],
  defaultForm: () => 'instances',
  keepsNull: () => true,
  relays: () => 'freely',
  carry(message) {
    const json = isCloudEvent(message) ? undefined : plainJson(message);
    if (!isObject(json)) return 'whole';
    // The batcher sidecar names each call that it makes.
    const reply = { own: [[['batchId'], undefined]] } as const;
    return carryJson(message, json, { lists: [[json.has('inputs') ? 'inputs' : 'instances']], reply });
  },
  relayHeaders: /^ce-/,
  path: ({ model, operation }) => `${modelPath(model)}:${operation}`,

  encode(request) {
    const { form, parameters, extras } = request;
    const fields = new Map<string, Writable>([[form === 'inputs' ? form : 'instances', instancesOf(request)]]);
    if (parameters) fields.set('parameters', parameters);
    // Its JSON reader refuses bare NaN and Infinity, and null would not be the same value.
    return jsonMessage(new Map([...fields, ...(extras ?? [])]), { nonFinite: 'refuse' });
  },

  decode(reply) {
    const body = jsonOf(reply);
    return (isObject(body) && readFields(body)) || { outputs: [opaqueOutput(reply)], relay: reply };
  },

  failure: (reply) => failureOf(reply, [['error'], ['detail']]),

  hiddenFailure(reply) {
    if (!reply.body.includes('"message"')) return undefined;
    // The batcher sidecar reports a failed model with status 200, null predictions and the cause in `message`.
    const json = jsonOf(reply);
    const message = isObject(json) && json.get('predictions') === null && json.get('message');
    return typeof message === 'string' ? upstreamError('model_failed', message || 'no predictions') : undefined;
  },

  ready: async (model, _, get) => (await get(modelPath(model))).status === 200,
  healthy: async (get) => (await get('/')).status === 200,
});

function instancesOf(request: InferRequest): Writable {
  const { inputs, form, named, table } = request;
  if (form === 'matrix') return writeRows([asMatrix(inOrder(request))], false, { bytes: 'b64' });
  // KServe's bundled runtimes make a pandas frame of each object, for which every column has to be a list.
  const columns =
    form === 'frames' ? inputs.map((input) => ({ ...input, shape: input.shape.toSpliced(1, 0, 1) })) : inputs;
  return writeRows(columns, named || table !== undefined, { bytes: 'b64' });
}

/** Lists are taken for rows, so that the batcher checks them; other fields go back to a KServe caller as they are. */
function readFields(body: JsonObject): InferResponse | undefined {
  if (!isList(body.get('predictions')) && !isList(body.get('explanations'))) return undefined;
  const lists = [...body].filter(([, value]) => isList(value));
  const sidecar = body.has('batchId') ? ['batchId', 'message'] : [];
  const extras = without(body, ...lists.map(([name]) => name), ...sidecar);
  if (lists.length === 1 && body.has('predictions')) return { outputs: [jsonRows('', lists[0]![1])], extras };
  return { outputs: lists.map(([name, rows]) => jsonRows(name, rows)), form: 'fields', extras };
}
