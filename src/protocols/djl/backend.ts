import { writeNdlist } from '../../codecs/arrays/ndlist.js';
import { writeNpy } from '../../codecs/arrays/npy.js';
import { writeNpz } from '../../codecs/arrays/npz.js';
import { looksLikeHeader } from '../../codecs/csv/read.js';
import { writeCsv } from '../../codecs/csv.js';
import { dig } from '../../codecs/json/fields.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import { isObject } from '../../core/json.js';
import type { Room } from '../../core/memory/budget.js';
import { type HttpMessage, type HttpReply, mediaTypeOf } from '../../core/message.js';
import type { Tensor } from '../../core/tensor.js';
import { carryCsv, carrying } from '../shared/carry/request.js';
import { carryJsonForm, inputsFormOf, JSON_FORMS } from '../shared/handlers/json-forms.js';
import {
  CSV,
  inOrder,
  JSON_TYPE,
  labelled,
  NPY,
  oneRowPerCall,
  readCsvReply,
  readReply,
  writeRequest,
} from '../shared/handlers/negotiation.js';
import { bodyTypeOf, uploadFormOf } from '../shared/handlers/uploads.js';
import { failureOf, jsonOf } from '../shared/http/failure.js';
import { asMatrix, asTable } from '../shared/json/tables.js';
import { NDLIST, NPZ, readArrayFile, sniffArrays } from './arrays.js';

/** The Python engine answers a request for npy with an ndlist, so npz is asked for. */
const ACCEPT: Readonly<Record<string, string>> = { npz: NPZ, npy: NPZ, ndlist: NDLIST, 'ndlist-python': NDLIST };

export const djlBackend = carrying({
  protocol: 'djl',
  operations: ['predict'],
  versions: true,
  parameters: true,
  forms: [...JSON_FORMS, ...Object.keys(ACCEPT), 'csv', 'raw', 'multipart'],
  keepsNull: () => true,
  oneRowPerCall,
  relays: () => 'freely',
  carry(message) {
    const type = bodyTypeOf(message);
    if (type === CSV) return carryCsv(message, looksLikeHeader);
    if (type === JSON_TYPE) return carryJsonForm(message);
    return type === NPY || type.startsWith('tensor/') ? undefined : 'whole';
  },
  relaysQuery: true,
  relayHeaders: /^x-(amzn-sagemaker-custom-attributes|synchronous|starting-token|max-items)$/,
  sessionHeader: 'x-next-token',

  // Both engines read npz with its datatypes and ranks, where the Java ones read all JSON as float32 of rank 1 or 2.
  defaultForm(request) {
    const { inputs, table, parameters } = request;
    if (!table && !parameters?.size && inputs.every(isNumbers)) return 'npz';
    return uploadFormOf(inputs) ?? inputsFormOf(request);
  },

  // The scikit-learn handler takes JSON and CSV only.
  spareForm: (request) => (request.form === 'npz' ? inputsFormOf(request) : undefined),

  path: ({ model, version }) =>
    `/predictions/${encodeURIComponent(model)}${version === undefined ? '' : `/${encodeURIComponent(version)}`}`,

  encode: (request) => writeRequest(request, writeOwnForm(request), ACCEPT[request.form!] ?? JSON_TYPE),
  decode: (reply, request, room) => readReply(reply, request, readOwnFormat(reply, room)),
  // A Python handler's exception is a 424, with the detail under `error`.
  failure: (reply) => failureOf(reply, [['error'], ['message']]),

  async ready(model, _, get) {
    // Every model is listed: by its id, which ends in its version if it has one, or as a step of its workflow.
    const ping = await get('/ping');
    // It has met more errors than it is set to bear, whatever it says of its models.
    if (ping.status === 503) return false;
    const listed = jsonOf(ping);
    const isIts = (id: string) =>
      [model, model.replace(/\W|^_/g, '_')].some((name) => id === name || id.startsWith(`${name}:`));
    const states = isObject(listed)
      ? [...listed].filter(([id]) => isIts(id)).map(([, state]) => dig(state, 'status'))
      : [];
    if (states.length > 0) return states.every((state) => state === 'Healthy');
    return (await get(`/models/${encodeURIComponent(model)}`)).status === 200;
  },

  // It answers 207 while any one model loads, and 500 once one has failed.
  healthy: async (get) => [200, 207, 500].includes((await get('/ping')).status),
});

function isNumbers({ datatype, nulls }: Tensor): boolean {
  return datatype !== 'BYTES' && !nulls;
}

function writeOwnForm(request: InferRequest): HttpMessage | undefined {
  const { form, inputs } = request;
  switch (form) {
    case 'npz':
      return labelled(NPZ, writeNpz(inputs));
    case 'npy':
      return labelled(NPY, writeNpy(asMatrix(inOrder(request))));
    case 'ndlist':
    case 'ndlist-python':
      return labelled(NDLIST, writeNdlist(inputs, form === 'ndlist' ? 'java' : 'python'));
    case 'csv': {
      const columns = asTable(inputs);
      return labelled(CSV, writeCsv(columns, { header: columns.some(({ name }) => name !== '') }));
    }
    default:
      return undefined;
  }
}

function readOwnFormat({ headers, body }: HttpReply, room: Room): InferResponse | undefined {
  const type = mediaTypeOf(headers['content-type']);
  if (type === CSV) return readCsvReply(body, 'detect');
  // Only the label tells an npz from a handler's own ZIP file.
  const format = type === '' || type === NPY || type.startsWith('tensor/') ? sniffArrays(body) : undefined;
  return format && { outputs: readArrayFile(format, body, room) };
}
