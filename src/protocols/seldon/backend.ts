import { z } from 'zod';
import { dig, objectAt, optional, stringAt, without } from '../../codecs/json/fields.js';
import { parseJson } from '../../codecs/json/read.js';
import { decodeBase64, jsonRows } from '../../codecs/json/to-tensor.js';
import type { Writable } from '../../codecs/json/write.js';
import { DATATYPES } from '../../core/datatype.js';
import { badRequest } from '../../core/errors.js';
import type { Carriage, InferRequest, InferResponse } from '../../core/inference.js';
import { isList, isObject, type Json, type JsonObject } from '../../core/json.js';
import type { Room } from '../../core/memory/budget.js';
import type { HttpRequest } from '../../core/message.js';
import { mediaTypeOf } from '../../core/message.js';
import { commonRows } from '../../core/rows.js';
import { NO_SIGNATURE } from '../../core/signature.js';
import { BINARY, documentTensor, JSON_ROWS } from '../../core/tensor.js';
import { replaced } from '../shared/carry/envelope.js';
import { carrying, carryJson, plainJson } from '../shared/carry/request.js';
import { failureOf, jsonOf, upstreamError } from '../shared/http/failure.js';
import { jsonMessage } from '../shared/http/messages.js';
import { readMetadata } from '../shared/http/metadata.js';
import { readPredictions, writeColumns } from '../shared/json/instances.js';
import { readData } from '../shared/messages/seldon-data.js';
import { DATA_FORMS, fitsData, ITEM_FORMS, writeData, writeItem } from './message.js';

const tensors = z.array(z.object({ name: z.string(), datatype: z.enum(DATATYPES), shape: z.array(z.int()) })).catch([]);
const node = z.object({ inputs: tensors, outputs: tensors });
/** The microservice describes a model, and the executor a graph of them. */
const metadata = z.union([
  z
    .object({ models: z.record(z.string(), node), graphinputs: tensors, graphoutputs: tensors })
    .transform(({ models, graphinputs, graphoutputs }) => ({
      inputs: graphinputs,
      outputs: graphoutputs,
      nodes: models,
    })),
  node,
]);

/** The form for several tensors that make no table: one object of whole tensors, in `jsonData`. */
const COLUMNS = 'jsonData-columns';

export const seldonBackend = carrying({
  protocol: 'seldon',
  operations: ['predict', 'feedback'],
  forms: [...DATA_FORMS, ...ITEM_FORMS, COLUMNS],
  keepsNull: () => true,
  oneRowPerCall: ({ form }) => ITEM_FORMS.includes(form!),
  relays: () => 'freely',
  carry,
  relaysQuery: true,
  relayHeaders: /^seldon-puid$/,
  path: ({ operation }) => `/api/v1.0/${operation === 'feedback' ? 'feedback' : 'predictions'}`,

  defaultForm({ inputs }) {
    const { mediaType, shape } = inputs[0]!;
    const isDocument = inputs.length === 1 && shape.length === 1 && mediaType !== undefined && mediaType !== JSON_ROWS;
    if (isDocument) return mediaType.startsWith('text/') ? 'strData' : 'binData';
    return fitsData(inputs) ? 'ndarray' : COLUMNS;
  },

  encode(request) {
    const own = request.extras?.get('meta');
    const meta = new Map<string, Json>(isObject(own) ? own : []);
    if (request.id !== undefined) meta.set('puid', request.id);
    return jsonMessage({ ...writePayload(request), meta: meta.size > 0 ? meta : undefined });
  },

  decode(reply, request, room) {
    const message = objectAt(parseJson(reply.body), 'the message');
    const meta = optional(objectAt, message.get('meta'), '"meta"');
    const answer = readAnswer(message, request, room);
    const extras = new Map(answer.extras);
    const rest = without(meta, 'puid');
    if (rest) extras.set('meta', rest);
    const status = message.get('status');
    if (status) extras.set('status', status);
    return { ...answer, extras: extras.size > 0 ? extras : undefined };
  },

  failure: (reply) => failureOf(reply, [['status', 'info']]),

  hiddenFailure(reply) {
    const status = reply.body.includes('"FAILURE"') ? dig(jsonOf(reply), 'status') : undefined;
    if (dig(status, 'status') !== 'FAILURE') return undefined;
    return upstreamError('model_failed', String(dig(status, 'info') ?? 'FAILURE'));
  },

  async describe(_model, _selector, get) {
    const found = await readMetadata(get, '/api/v1.0/metadata', metadata);
    return found ? { ...found, anyName: true, advisory: true } : NO_SIGNATURE;
  },

  // The microservice has the first route and the executor the second.
  healthy: async (get) => (await get('/health/ping')).status === 200 || (await get('/ready')).status === 200,
});

function carry(message: HttpRequest): Carriage | 'whole' | undefined {
  const type = mediaTypeOf(message.headers['content-type']);
  // The official client's form, like a flat `tensor`, can share a call once it is bound.
  if (type === 'application/x-www-form-urlencoded') return undefined;
  const json = type === 'application/json' ? plainJson(message) : undefined;
  if (json === undefined) return 'whole';
  // With a null among them, the server keeps each value as it was spelled, where it otherwise makes floats.
  if (dig(json, 'data', 'tensor') ?? dig(json, 'data', 'tftensor'))
    return message.body.includes('null') ? 'whole' : undefined;
  const puid = ['meta', 'puid'];
  const lists = [['data', 'ndarray']];
  const fixed = [['data', 'names'], ['meta']];
  const reply = {
    skip: fixed,
    own: [[puid, dig(json, ...puid)]],
    headers: { 'seldon-puid': message.headers['seldon-puid'] },
  } as const;
  return carryJson(message, replaced(json, puid, undefined), { lists, fixed, reply });
}

/** The labels of a matrix's columns: those that it was stacked by, else the caller's own. */
function columnNames({ signature, extras }: InferRequest): Writable | undefined {
  const columns = signature.inputs[0]?.columns;
  return typeof columns === 'object' ? columns : extras?.get('names');
}

function writePayload(request: InferRequest): Record<string, Writable> {
  const { inputs, form, named, table } = request;
  if (form === COLUMNS) return { jsonData: writeColumns(inputs, true, { bytes: 'base64' }) };
  if (DATA_FORMS.includes(form!)) return { data: writeData(inputs, table !== undefined, form!, columnNames(request)) };
  if (commonRows(inputs) !== 1) throw badRequest(`the backend takes one item per call as ${form}; send one row`);
  const item = inputs.map((input) => ({ ...input, shape: input.shape.slice(1) }));
  return writeItem(item, named || table !== undefined, form);
}

function readAnswer(message: JsonObject, request: InferRequest, room: Room): InferResponse {
  if (message.has('data')) {
    const data = objectAt(message.get('data'), '"data"');
    const extras = new Map([['names', data.get('names') ?? []]]);
    const rows = data.get('ndarray');
    if (isList(rows) && !data.has('tensor')) return { outputs: [jsonRows('', rows)], form: 'ndarray', extras };
    const { form, tensor } = readData(data, room);
    return { outputs: [tensor], form, extras };
  }
  const json = message.get('jsonData');
  // The answer to one item is that item's row. To anything else, a lone value has no rows.
  const shape = ITEM_FORMS.includes(request.form!) ? [1] : [];
  if (json !== undefined) {
    const outputs = request.form === COLUMNS ? readPredictions(json).outputs : [{ ...jsonRows('', [json]), shape }];
    return { outputs, form: 'jsonData' };
  }
  if (message.has('strData')) {
    const text = Buffer.from(stringAt(message.get('strData'), '"strData"'));
    return { outputs: [{ ...documentTensor('', text), shape }], form: 'strData' };
  }
  const bytes = decodeBase64(stringAt(message.get('binData'), 'its payload'), '"binData"');
  return { outputs: [{ ...documentTensor('', bytes, BINARY), shape }], form: 'binData' };
}
