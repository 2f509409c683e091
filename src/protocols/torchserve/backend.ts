import { isUtf8 } from 'node:buffer';
import { dig } from '../../codecs/json/fields.js';
import { jsonRows } from '../../codecs/json/to-tensor.js';
import type { GatewayError } from '../../core/errors.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import { isList, isObject } from '../../core/json.js';
import type { HttpRequest } from '../../core/message.js';
import { type HttpMessage, type HttpReply, mediaTypeOf } from '../../core/message.js';
import { JSON_ROWS, type Tensor } from '../../core/tensor.js';
import type { Backend } from '../http.js';
import { carrying, carryJson, plainJson } from '../shared/carry/request.js';
import { opaqueOutput } from '../shared/handlers/documents.js';
import { asAnswerTo, hasBatchAxis, itemOf, readItemReply } from '../shared/handlers/items.js';
import { bytesOptionOf, isNamed } from '../shared/handlers/json-forms.js';
import { bodyTypeOf, uploadFormOf, writeParts, writeRaw } from '../shared/handlers/uploads.js';
import { failureOf, jsonOf } from '../shared/http/failure.js';
import { jsonMessage } from '../shared/http/messages.js';
import { requireRows, writeColumns, writeRows } from '../shared/json/instances.js';
import { backendPath, extraSegments } from './paths.js';

export interface TorchserveOptions {
  readonly token?: string;
  readonly envelope?: 'json' | 'kserve';
}

/** `instances-data` puts each row under `data`, where the built-in handlers look for a file. */
const ENVELOPE_FORMS = ['instances', 'instances-data'];

export function torchserveBackend({ token, envelope }: TorchserveOptions): Backend {
  function defaultForm({ inputs }: InferRequest): string {
    const upload = uploadFormOf(inputs);
    if (envelope) return upload === 'raw' ? 'instances-data' : 'instances';
    return upload ?? 'json';
  }

  /** A server with an envelope takes nothing else, however the caller sent its item. */
  function formOf(request: InferRequest): string {
    const { form } = request;
    return form === undefined || (envelope && !ENVELOPE_FORMS.includes(form)) ? defaultForm(request) : form;
  }

  const isEnveloped = (request: InferRequest): boolean => ENVELOPE_FORMS.includes(formOf(request));

  const goesAsItIs = ({ body }: HttpRequest): boolean => !envelope || body.includes('"instances"');

  return carrying({
    protocol: 'torchserve',
    operations: ['predict', 'explain', 'workflow'],
    versions: true,
    forms: envelope ? ENVELOPE_FORMS : ['json', 'raw', 'multipart', ...ENVELOPE_FORMS],
    defaultForm,
    keepsNull: () => true,
    oneRowPerCall: (request) => !isEnveloped(request) && hasBatchAxis(request),
    relays: (message) => (goesAsItIs(message) ? 'freely' : 'ifUnbound'),
    carry(message) {
      if (!goesAsItIs(message)) return undefined;
      const isJson = bodyTypeOf(message) === 'application/json' && extraSegments(message.path) === '';
      const json = isJson ? plainJson(message) : undefined;
      return isObject(json) ? carryJson(message, json, { lists: [['instances']] }) : 'whole';
    },
    sessionHeader: 'ts_request_sequence_id',
    isStream: (headers) => headers.ts_stream_next !== undefined,
    relayedHeaders: /^ts_stream_next$/,
    relaysQuery: true,
    relayHeaders: /^ts_request_sequence_/,
    headers: token === undefined ? undefined : { authorization: `Bearer ${token}` },
    path: backendPath,

    encode(request) {
      const form = formOf(request);
      if (!ENVELOPE_FORMS.includes(form)) return writeItem(request, form);
      const underData = form === 'instances-data' && request.inputs.length === 1;
      const inputs = underData ? [{ ...request.inputs[0]!, name: 'data' }] : request.inputs;
      requireRows(inputs, 'the backend takes a list with an entry per item');
      // Only the json envelope decodes `b64`. Behind the other, handlers take a string as base64.
      const bytes = envelope === 'kserve' ? 'base64' : 'b64';
      return jsonMessage({ instances: writeRows(inputs, underData || isNamed(request), { bytes }) });
    },

    decode: (reply, request) =>
      isEnveloped(request) ? readEnvelope(reply) : { outputs: asAnswerTo(request, [readAnswer(reply)]) },

    failure,
    ready: async (_model, _selector, get) => (await get('/ping')).status === 200,
    // It answers 500 when any one model lacks workers and 400 to a bad token. Calls then fail with the true cause.
    healthy: async (get) => [200, 400, 500].includes((await get('/ping')).status),
  });
}

function writeItem(request: InferRequest, form: string): HttpMessage {
  const item = itemOf(request);
  if (form === 'raw') return writeRaw(item);
  if (form === 'multipart') return writeParts(item, item.length > 1 || request.signature.inputs.length === 0);
  return jsonMessage(writeColumns(item, isNamed(request), bytesOptionOf(request)));
}

function readEnvelope(reply: HttpReply): InferResponse {
  const json = jsonOf(reply);
  const key = ['predictions', 'explanations'].find((name) => isList(dig(json, name)));
  if (key === undefined) return { outputs: [opaqueOutput(reply)], relay: reply };
  return { outputs: [jsonRows('', dig(json, key)!)], form: key };
}

/** Text becomes a JSON string, so that it joins rows that happen to parse, such as `5`. Quotes in it are its own. */
function readAnswer(reply: HttpReply): Tensor {
  const answer = readItemReply(reply);
  if (answer.mediaType === JSON_ROWS && reply.body[0] !== 0x22) return answer;
  const mayBeText = ['', 'application/json', 'text/plain'].includes(mediaTypeOf(reply.headers['content-type']));
  return mayBeText && isUtf8(reply.body) ? jsonRows('', reply.body.toString()) : answer;
}

function failure(reply: HttpReply): GatewayError {
  const type = dig(jsonOf(reply), 'type');
  // A missing or expired key is a 400, which elsewhere blames the input.
  if (type === 'InvalidKeyException') return failureOf(reply, [['message']], 'unauthenticated');
  // Any exception in a handler is a 503, which elsewhere means overload.
  const threw = reply.status === 503 && type === 'InternalServerException';
  return failureOf(reply, [['message']], threw ? 'model_failed' : undefined);
}
