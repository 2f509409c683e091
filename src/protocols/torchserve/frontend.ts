import { parseJson } from '../../codecs/json/read.js';
import { attempt, badRequest, quote } from '../../core/errors.js';
import type { InferResponse, Operation, Payload } from '../../core/inference.js';
import { isObject, type Json } from '../../core/json.js';
import type { HttpReply, HttpRequest } from '../../core/message.js';
import { JSON_ROWS } from '../../core/tensor.js';
import type { Frontend, Route, RoutedMessage } from '../http.js';
import { leniently, refuseQueryInputs } from '../shared/handlers/conventions.js';
import { writeDocument } from '../shared/handlers/documents.js';
import { asHandlerJson, BASE64 } from '../shared/handlers/json-forms.js';
import { exceptionReply, PING } from '../shared/handlers/management.js';
import { bodyTypeOf, modelNameField, readUpload } from '../shared/handlers/uploads.js';
import { jsonReply, typedReply } from '../shared/http/messages.js';
import { readItem, readRows, writePredictions, writeRowwise } from '../shared/json/instances.js';
import { MANAGEMENT_ROUTES } from './management.js';
import { extraSegments, readsQuery } from './paths.js';

/** `curl -T` sends PUT. */
const methods = ['POST', 'PUT'];

const versioned = (base: string, operation: Operation): Route[] =>
  ['', '/{version}', '/{version}/{rest}'].map((tail) => ({ methods, path: `${base}/{model}${tail}`, operation }));

/** Formats that TorchServe has no notion of, and that DJL and SageMaker choose by these headers. */
const NEGOTIATED = /text\/csv|application\/x-npy|tensor\/|jsonl/i;

const SESSION_HEADERS = ['ts_request_sequence_id', 'ts_request_sequence_start', 'ts_request_sequence_end'];

export const torchserveFrontend: Frontend = {
  routes: [
    ...versioned('/predictions', 'predict'),
    ...versioned('/explanations', 'explain'),
    { methods, path: '/wfpredict/{model}', operation: 'workflow' },
    { methods, path: '/invocations', operation: 'predict' },
    { methods, path: '/models/{model}/invoke', operation: 'predict' },
    // TorchServe's clients read the body of `/ping`, and the others' only its status.
    { preferred: true, ...PING },
    ...MANAGEMENT_ROUTES,
    // Last, since these would match some of the paths above.
    { methods, path: '/{model}/predict', operation: 'predict' },
    { methods, path: '/{model}/{version}/predict', operation: 'predict' },
  ],

  claim({ headers, body }) {
    if (SESSION_HEADERS.some((name) => headers[name] !== undefined)) return 'certain';
    const negotiates = NEGOTIATED.test(`${headers['content-type']} ${headers.accept}`);
    return negotiates || /^\s*\{\s*"inputs"/.test(body.toString('latin1', 0, 64)) ? 'unlikely' : undefined;
  },

  modelName: modelNameField,
  sessionHeaders: SESSION_HEADERS,
  decode: (routed) => leniently(() => readBody(routed)),

  encode(response, { form }, { operation }) {
    if (form === 'instances') return envelopeReply(response, operation);
    return bareReply(response) ?? jsonReply(writePredictions(response, BASE64));
  },

  error: exceptionReply,
};

async function readBody(routed: RoutedMessage): Promise<Payload> {
  const { message } = routed;
  const rest = extraSegments(message.path);
  if (rest) throw badRequest(`${quote(rest)} at the end of the path cannot reach this model; remove it`);
  if (readsQuery(message.path)) refuseQueryInputs(message);
  const json = jsonBody(message);
  return json === undefined ? readUpload(message) : asHandlerJson(readJson(json), routed);
}

/** A body with no type at all is a file, whatever it holds. */
function jsonBody(message: HttpRequest): Json | undefined {
  const type = bodyTypeOf(message);
  if (type === 'application/json') return parseJson(message.body);
  return type === '' && message.headers['content-type'] ? attempt(() => parseJson(message.body)) : undefined;
}

function readJson(json: Json): Payload {
  if (!isObject(json) || !json.has('instances')) return { form: 'json', ...readItem(json) };
  if (json.size > 1) throw badRequest('a body with "instances" can have no other key');
  return { form: 'instances', byRow: 'usually', ...readRows(json.get('instances'), '"instances"') };
}

function envelopeReply(response: InferResponse, operation: Operation): HttpReply {
  const { outputs, table, rowless, form } = response;
  // TorchServe's two envelopes differ in what they call explanations, so a backend's own word is kept.
  const key = operation === 'explain' && form !== 'predictions' ? 'explanations' : 'predictions';
  return jsonReply({ [key]: writeRowwise({ outputs, table, rowless }, BASE64) });
}

/** A lone file, string or JSON text is the whole body, and a string has no quotes. */
function bareReply({ outputs, table }: InferResponse): HttpReply | undefined {
  const [output] = outputs;
  const document = outputs.length === 1 && !table && output!.shape.length === 0 && writeDocument(output!);
  if (!document) return undefined;
  const text = output!.mediaType === JSON_ROWS && document.body[0] === 0x22 ? parseJson(document.body) : undefined;
  return typeof text === 'string' ? typedReply('text/plain; charset=utf-8', text) : { status: 200, ...document };
}
