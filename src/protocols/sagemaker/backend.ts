import { readNpy, writeNpy } from '../../codecs/arrays/npy.js';
import { writeCsv } from '../../codecs/csv.js';
import { jsonRows } from '../../codecs/json/to-tensor.js';
import type { Carriage, InferRequest, InferResponse } from '../../core/inference.js';
import type { HttpRequest } from '../../core/message.js';
import { type HttpMessage, type HttpReply, mediaTypeOf } from '../../core/message.js';
import type { Backend } from '../http.js';
import { carryCsv, carrying, carryJsonLines } from '../shared/carry/request.js';
import {
  bytesOptionOf,
  carryJsonForm,
  inputsFormOf,
  isNamed,
  JSON_FORMS,
  writeRowList,
} from '../shared/handlers/json-forms.js';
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
import { failureOf } from '../shared/http/failure.js';
import { jsonMessage } from '../shared/http/messages.js';
import { asMatrix } from '../shared/json/tables.js';
import { JSON_LINES, JSON_LINES_TYPES, readJsonLines, writeJsonLines } from './records.js';

const ACCEPT: Readonly<Record<string, string>> = { npy: NPY, jsonlines: JSON_LINES };

const modelPath = (model: string): string => `/models/${encodeURIComponent(model)}`;

/** A container that keeps SageMaker's contract, reached directly. */
export function sagemakerBackend({ multiModel }: { readonly multiModel: boolean }): Backend {
  return carrying({
    protocol: 'sagemaker',
    operations: ['predict'],
    parameters: true,
    forms: [...JSON_FORMS, 'features', 'csv', 'jsonlines', 'npy', 'raw', 'multipart'],
    defaultForm,
    keepsNull: () => true,
    oneRowPerCall,
    relays: () => 'freely',
    carry,
    // The XGBoost container takes no JSON, and the inference toolkit reads one line of CSV as no row.
    spareForm: ({ form, inputs }) => (form === 'array' && inputs[0]!.shape.length <= 2 ? 'csv' : undefined),
    sessionHeader: 'x-amzn-sagemaker-new-session-id',
    relayHeaders: /^x-amzn-sagemaker-/,
    path: ({ model }) => (multiModel ? `${modelPath(model)}/invoke` : '/invocations'),
    encode: (request) => writeRequest(request, writeOwnForm(request), ACCEPT[request.form!] ?? JSON_TYPE),
    decode: (reply, request) => readReply(reply, request, readOwnFormat(reply)),
    failure: (reply) => failureOf(reply, [['message'], ['Message'], ['error']]),
    ready: multiModel ? async (model, _, get) => (await get(modelPath(model))).status === 200 : undefined,
    healthy: async (get) => (await get('/ping')).status === 200,
  });
}

function carry(message: HttpRequest): Carriage | 'whole' | undefined {
  const type = bodyTypeOf(message);
  if (type === CSV) return carryCsv(message, false);
  if (JSON_LINES_TYPES.includes(type)) return carryJsonLines(message);
  if (type === JSON_TYPE) return carryJsonForm(message);
  return type === NPY ? undefined : 'whole';
}

/** What AWS's own containers take: CSV for a table, a bare array for numbers, and Hugging Face's `inputs` for text. */
function defaultForm(request: InferRequest): string {
  const { inputs, table, parameters, signature } = request;
  const upload = uploadFormOf(inputs);
  if (upload) return upload;
  if (parameters?.size) return inputsFormOf(request);
  // Headerless CSV goes by position, so named columns need a signature to put them in order.
  if (table) return signature.inputs.length > 0 || inputs.every(({ name }) => name === '') ? 'csv' : 'instances';
  const [input] = inputs;
  return inputs.length === 1 && input!.datatype !== 'BYTES' && input!.shape.length > 0
    ? 'array'
    : inputsFormOf(request);
}

function writeOwnForm(request: InferRequest): HttpMessage | undefined {
  const { form, inputs } = request;
  switch (form) {
    case 'csv':
      return labelled(CSV, writeCsv(inOrder(request), { header: false }));
    case 'npy':
      return labelled(NPY, writeNpy(asMatrix(inOrder(request))));
    case 'jsonlines':
      return labelled(JSON_LINES, writeJsonLines(inputs, isNamed(request), bytesOptionOf(request)));
    case 'features':
      return jsonMessage({ instances: writeRowList([{ ...asMatrix(inOrder(request)), name: 'features' }], true) });
    default:
      return undefined;
  }
}

function readOwnFormat({ headers, body }: HttpReply): InferResponse | undefined {
  const type = mediaTypeOf(headers['content-type']);
  if (type === CSV) return readCsvReply(body, false);
  if (type === NPY) return { outputs: [readNpy(body)] };
  return JSON_LINES_TYPES.includes(type) ? { outputs: [jsonRows('', readJsonLines(body))] } : undefined;
}
