import { chooseMediaType } from '../../codecs/accept.js';
import { isNpy, readNpy } from '../../codecs/arrays/npy.js';
import { readCsv, writeCsv } from '../../codecs/csv.js';
import { parseJson } from '../../codecs/json/read.js';
import type { ModelView } from '../../core/catalog.js';
import { attempt, badRequest } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import { isObject, type Json } from '../../core/json.js';
import type { HttpRequest } from '../../core/message.js';
import { BINARY } from '../../core/tensor.js';
import type { Frontend, RoutedMessage } from '../http.js';
import { leniently } from '../shared/handlers/conventions.js';
import { addAxis } from '../shared/handlers/items.js';
import { asHandlerJson, readJsonForm, writeJsonReply } from '../shared/handlers/json-forms.js';
import { modelList, PING } from '../shared/handlers/management.js';
import {
  CSV,
  documentReply,
  JSON_TYPE,
  NPY,
  readArrays,
  takesNumbers,
  typedRows,
  withHandlerHeaders,
  writeNpyReply,
} from '../shared/handlers/negotiation.js';
import { bodyTypeOf, readUpload } from '../shared/handlers/uploads.js';
import { jsonReply, typedReply } from '../shared/http/messages.js';
import { readRows } from '../shared/json/instances.js';
import { errorReply, isEndpoint } from './errors.js';
import { JSON_LINES_TYPES, readJsonLines, withShortRecords, writeJsonLines } from './records.js';

const REPLY_TYPES = [JSON_TYPE, CSV, NPY, ...JSON_LINES_TYPES];

const entryOf = ({ name }: ModelView) => ({ modelName: name, modelUrl: name });

export const sagemakerFrontend: Frontend = {
  routes: [
    { methods: ['POST'], path: '/invocations', operation: 'predict' },
    { methods: ['POST'], path: '/models/{model}/invoke', operation: 'predict' },
    { methods: ['POST'], path: '/endpoints/{model}/invocations', operation: 'predict', hostsGuests: true },
    PING,
    modelList(entryOf),
    { methods: ['GET'], path: '/models/{model}', answer: ({ model }) => jsonReply(entryOf(model())) },
  ],

  claim(message) {
    const { accept = '' } = message.headers;
    const lines = JSON_LINES_TYPES.some((type) => type === bodyTypeOf(message) || accept.includes(type));
    return lines || Object.keys(message.headers).some((name) => name.startsWith('x-amzn-sagemaker-'))
      ? 'certain'
      : undefined;
  },

  decode: (routed) =>
    leniently(async () => {
      const accept = replyTypeOf(routed.message);
      return withHandlerHeaders(await readBody(routed), routed, accept);
    }),

  encode(response, { form }, { message }) {
    const type = replyTypeOf(message);
    if (type === JSON_TYPE) {
      return documentReply(response, message) ?? jsonReply(writeJsonReply(response, form === 'instances'));
    }
    if (type === CSV) return typedReply(type, writeCsv(typedRows(response).outputs, { header: false }));
    if (type === NPY) return typedReply(type, writeNpyReply(response));
    const { outputs, item, table } = response;
    const rowless = item || outputs.every(({ shape }) => shape.length === 0);
    return typedReply(type, writeJsonLines(rowless ? outputs.map(addAxis) : outputs, table === true));
  },

  error: errorReply,
  // AWS wraps a container's error, and its clients find no exception in a bare one.
  relayedError: (error, path) => (isEndpoint(path) ? errorReply(error, path) : undefined),
  sessionHeaders: ['x-amzn-sagemaker-session-id'],
};

/** Where Accept leaves the choice open, JSON Lines is answered in kind and all else in JSON. */
function replyTypeOf(message: HttpRequest): string {
  const sent = bodyTypeOf(message);
  const preferred = JSON_LINES_TYPES.includes(sent) ? sent : JSON_TYPE;
  return chooseMediaType(message.headers.accept, [preferred, ...REPLY_TYPES.filter((type) => type !== preferred)]);
}

async function readBody(routed: RoutedMessage): Promise<Payload> {
  const { message } = routed;
  const { body } = message;
  const type = bodyTypeOf(message);
  if (type === CSV)
    return { inputs: readCsv(body, { header: false }), byRow: 'usually', table: 'ordered', form: 'csv' };
  if (JSON_LINES_TYPES.includes(type)) {
    const lines = readJsonLines(body);
    if (lines.length === 0) throw badRequest('the body has no lines; send a JSON value on each');
    return asHandlerJson(
      { byRow: 'always', ...readRows(withShortRecords(lines), 'the body'), form: 'jsonlines' },
      routed,
    );
  }
  // boto3 sends no Content-Type unless it is given one.
  const unlabelled = type === '' || type === BINARY;
  if (type === NPY || (unlabelled && isNpy(body) && (await takesNumbers(routed)))) {
    return readArrays([readNpy(body)], 'npy', routed);
  }
  const json = type === JSON_TYPE ? parseJson(body) : type === '' ? attempt(() => parseJson(body)) : undefined;
  return json === undefined ? readUpload(message) : readJsonForm(withShortInstances(json), routed);
}

function withShortInstances(json: Json): Json {
  if (!isObject(json) || !json.has('instances')) return json;
  return new Map(json).set('instances', withShortRecords(json.get('instances')!));
}
