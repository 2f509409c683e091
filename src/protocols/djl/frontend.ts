import { chooseMediaType } from '../../codecs/accept.js';
import { writeNdlist } from '../../codecs/arrays/ndlist.js';
import { writeNpz } from '../../codecs/arrays/npz.js';
import { readCsv, writeCsv } from '../../codecs/csv.js';
import { parseJson } from '../../codecs/json/read.js';
import { attempt } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import type { HttpRequest } from '../../core/message.js';
import { BINARY } from '../../core/tensor.js';
import type { Frontend, RoutedMessage } from '../http.js';
import { leniently, refuseQueryInputs, withoutStockName } from '../shared/handlers/conventions.js';
import { readJsonForm, writeJsonReply } from '../shared/handlers/json-forms.js';
import { exceptionReply, PING } from '../shared/handlers/management.js';
import {
  CSV,
  documentReply,
  isItemForm,
  JSON_TYPE,
  NPY,
  readArrays,
  takesNumbers,
  typedArrays,
  typedRows,
  withHandlerHeaders,
  writeNpyReply,
} from '../shared/handlers/negotiation.js';
import { bodyTypeOf, modelNameField, readUpload } from '../shared/handlers/uploads.js';
import { jsonReply, typedReply } from '../shared/http/messages.js';
import { type ArrayFormat, NDLIST, NPZ, readArrayFile, sniffArrays, spellingOf } from './arrays.js';
import { MANAGEMENT_ROUTES } from './management.js';

const ARRAY_FORMATS = new Map<string, ArrayFormat>([
  [NPZ, 'npz'],
  [NDLIST, 'ndlist'],
  [NPY, 'npy'],
]);
const REPLY_TYPES = [JSON_TYPE, CSV, ...ARRAY_FORMATS.keys()];
const PATHS = ['/predictions/{model}', '/predictions/{model}/{version}', '/invocations', '/models/{model}/invoke'];

export const djlFrontend: Frontend = {
  routes: [
    ...PATHS.map((path) => ({ methods: ['POST', 'PUT'], path, operation: 'predict' as const })),
    PING,
    ...MANAGEMENT_ROUTES,
  ],

  // An asynchronous call's answer stays on the replica that took it, and is fetched by a token.
  sessionHeaders: ['x-starting-token', 'x-synchronous'],
  claim: ({ headers }) => (/\btensor\//i.test(`${headers['content-type']} ${headers.accept}`) ? 'certain' : undefined),
  modelName: modelNameField,

  decode: (routed) =>
    leniently(async () => {
      const { message } = routed;
      refuseQueryInputs(message);
      const accept = replyTypeOf(message);
      return withHandlerHeaders(await readBody(routed), routed, accept);
    }),

  encode(response, { form }, { message }) {
    const type = replyTypeOf(message);
    switch (type) {
      case CSV: {
        const { outputs } = typedRows(response);
        return typedReply(type, writeCsv(outputs, { header: outputs.some(({ name }) => name !== '') }));
      }
      case NPZ:
        return typedReply(type, writeNpz(typedArrays(response)));
      case NDLIST:
        return typedReply(type, writeNdlist(typedArrays(response), spellingOf(message.body)));
      case NPY:
        return typedReply(type, writeNpyReply(response));
      default:
        return documentReply(response, message) ?? jsonReply(writeJsonReply(response, !isItemForm(form)));
    }
  },

  error: exceptionReply,
};

/** Where Accept leaves the choice open, arrays are answered in kind and all else in JSON. */
function replyTypeOf(message: HttpRequest): string {
  const sent = bodyTypeOf(message);
  const preferred = ARRAY_FORMATS.has(sent) ? sent : JSON_TYPE;
  return chooseMediaType(message.headers.accept, [preferred, ...REPLY_TYPES.filter((type) => type !== preferred)]);
}

async function readBody(routed: RoutedMessage): Promise<Payload> {
  const { message, room } = routed;
  const { body } = message;
  const type = bodyTypeOf(message);
  if (type === CSV) {
    const inputs = readCsv(body, { header: 'detect' });
    return withoutStockName(
      { inputs, table: 'ordered', form: 'csv', ignoreExtraInputs: inputs[0]!.name !== '' },
      routed,
    );
  }
  const format = await arrayFormatOf(type, routed);
  if (format) {
    const form = spellingOf(body) === 'python' ? 'ndlist-python' : format;
    return readArrays(readArrayFile(format, body, room), form, routed);
  }
  const json = type === JSON_TYPE ? parseJson(body) : type === '' ? attempt(() => parseJson(body)) : undefined;
  return json === undefined ? readUpload(message) : readJsonForm(json, routed);
}

async function arrayFormatOf(type: string, routed: RoutedMessage): Promise<ArrayFormat | undefined> {
  const sniffed = sniffArrays(routed.message.body);
  // Both engines read an npz that is labelled as an ndlist.
  if (type === NDLIST) return sniffed ?? 'ndlist';
  if (type !== '' && type !== BINARY) return ARRAY_FORMATS.get(type);
  return sniffed && (await takesNumbers(routed)) ? sniffed : undefined;
}
