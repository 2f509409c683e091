import { looksLikeHeader } from '../../codecs/csv/read.js';
import { objectAt, optional } from '../../codecs/json/fields.js';
import { parseJson } from '../../codecs/json/read.js';
import type { Writable } from '../../codecs/json/write.js';
import { attempt, badRequest, type GatewayError, quote, unreadable } from '../../core/errors.js';
import type { InferResponse, Payload } from '../../core/inference.js';
import { isList, isObject, type Json } from '../../core/json.js';
import type { Room } from '../../core/memory/budget.js';
import { type HttpReply, type HttpRequest, mediaTypeOf } from '../../core/message.js';
import type { Frontend, Lookup, Route } from '../http.js';
import { jsonReply, typedReply } from '../shared/http/messages.js';
import { writePredictions } from '../shared/json/instances.js';
import { readCsvTable, readRecords, readSplit, readTensorInput } from './frames.js';

const NUMPY_SPLIT = 'application/json-numpy-split';
const PARQUET = 'application/vnd.apache.parquet';
/** SageMaker's name for it. */
const OLD_PARQUET = 'application/x-parquet';

const ping = ({ accepting }: Lookup): HttpReply => typedReply('application/json', '\n', accepting ? 200 : 503);

const ROUTES: Route[] = [
  { methods: ['POST'], path: '/invocations', operation: 'predict' },
  { methods: ['GET'], path: '/ping', open: true, answer: ping },
  { methods: ['GET'], path: '/health', open: true, answer: ping },
];

/** Clients read this to learn which generation of the protocol to speak. */
function versionRoute(version: string): Route {
  return { methods: ['GET'], path: '/version', answer: () => typedReply('application/json', version) };
}

/** MLflow 2 and later. */
export const mlflowFrontend: Frontend = {
  routes: [...ROUTES, versionRoute('3.0.0')],

  claim(message) {
    const type = typeOf(message);
    if (type === PARQUET || /^\s*\{\s*"(dataframe_split|dataframe_records|params)"/.test(head(message)))
      return 'certain';
    if (type === 'application/json' && /^\s*\[/.test(head(message))) return 'impossible';
    return type === 'application/json' || type === 'text/csv' || isJsonByMistake(message) ? undefined : 'unlikely';
  },

  claimAsGuest(message, isBackends) {
    if (typeOf(message) === 'text/csv') return isBackends && hasHeader(message);
    if (typeOf(message) === PARQUET) return isBackends;
    const mayBeIts = /"(dataframe_split|dataframe_records|params)"/.test(message.body.toString('latin1', 0, 4096));
    const body = mayBeIts ? attempt(() => parseJson(message.body)) : undefined;
    return isObject(body) && ['dataframe_split', 'dataframe_records', 'params'].some((key) => body.has(key));
  },

  decode({ message, room }) {
    if ([PARQUET, OLD_PARQUET].includes(typeOf(message))) return readParquetTable(message.body, room);
    if (typeOf(message) === 'text/csv') return { ignoreExtraInputs: true, ...readCsvTable(message.body) };
    requireJson(message, `application/json, text/csv or ${PARQUET}`);
    if (formatOf(message) !== undefined) {
      throw unreadable('a Content-Type with a format is MLflow 1.x; use an mlflow1 mount', 'unsupported_media');
    }
    const body = objectAt(parseJson(message.body), 'the body');
    const keys = (['dataframe_split', 'dataframe_records', 'instances', 'inputs'] as const).filter((k) => body.has(k));
    const [key] = keys;
    const needsOneKey =
      'the body needs exactly one of "dataframe_split", "dataframe_records", "instances" and "inputs"';
    // Language models take such a body whole.
    if (['messages', 'prompt', 'input'].some((word) => body.has(word))) throw unreadable(needsOneKey);
    if (key === undefined || keys.length > 1) throw badRequest(needsOneKey);
    const parameters = optional(objectAt, body.get('params'), '"params"');
    return {
      parameters: parameters?.size ? parameters : undefined,
      ignoreExtraInputs: true,
      ...readKey(key, body.get(key)!),
    };
  },

  encode: (response) => jsonReply({ predictions: predictions(response) }),
  error,
};

/** MLflow 1.x, whose bodies and replies are bare. */
export const mlflow1Frontend: Frontend = {
  routes: [...ROUTES, versionRoute('1.30.0')],

  claim(message) {
    const bareFrame = typeOf(message) === 'application/json' && /^\s*\{\s*"(columns|index)"/.test(head(message));
    if (bareFrame || typeOf(message) === NUMPY_SPLIT || formatOf(message) !== undefined) return 'certain';
    return typeOf(message) === 'application/json' ? undefined : 'unlikely';
  },

  claimAsGuest: (message, isBackends) =>
    isBackends && (typeOf(message) === 'text/csv' ? hasHeader(message) : mlflow1Frontend.claim!(message) === 'certain'),
  decode: ({ message }) => ({ ignoreExtraInputs: true, ...readBare(message) }),
  encode: (response) => jsonReply(predictions(response)),
  error,
};

async function readParquetTable(body: Buffer, room: Room): Promise<Payload> {
  const { readParquet } = await import('../../codecs/parquet/read.js');
  return { inputs: await readParquet(body, room), table: 'ordered', ignoreExtraInputs: true };
}

function readKey(key: 'dataframe_split' | 'dataframe_records' | 'instances' | 'inputs', value: Json): Payload {
  if (key === 'dataframe_split') return { form: key, ...readSplit(objectAt(value, quote(key)), quote(key)) };
  if (key === 'dataframe_records') return { form: key, ...readRecords(value, quote(key)) };
  return readTensorInput(key, value);
}

function readBare(message: HttpRequest): Payload {
  const type = typeOf(message);
  if (type === 'text/csv') return readCsvTable(message.body);
  if (type !== NUMPY_SPLIT) requireJson(message, `application/json, ${NUMPY_SPLIT} or text/csv`);
  const format = formatOf(message);
  if (format !== undefined && format !== 'pandas-split' && format !== 'pandas-records') {
    throw unreadable(`the format ${quote(format)} is unknown; use pandas-split or pandas-records`, 'unsupported_media');
  }
  const json = parseJson(message.body);
  if (format === 'pandas-records' || (format === undefined && type !== NUMPY_SPLIT && isList(json))) {
    return { form: 'pandas-records', ...readRecords(json, 'the body') };
  }
  const body = objectAt(json, 'the body');
  const key = (['instances', 'inputs'] as const).find((word) => body.has(word));
  if (key === undefined)
    return { form: type === NUMPY_SPLIT ? 'numpy-split' : 'pandas-split', ...readSplit(body, 'the body') };
  if (body.size > 1) throw badRequest(`a body with ${quote(key)} can have no other key`);
  return readTensorInput(key, body.get(key)!);
}

function typeOf({ headers }: HttpRequest): string {
  return mediaTypeOf(headers['content-type']);
}

function formatOf({ headers }: HttpRequest): string | undefined {
  return /;\s*format="?([^;"\s]*)/i.exec(headers['content-type'] ?? '')?.[1];
}

/** MLflow's CSV always begins with names, and SageMaker's never. */
function hasHeader({ body }: HttpRequest): boolean {
  const [line = ''] = body.toString('utf8', 0, 4096).split(/[\r\n]/, 1);
  return looksLikeHeader(line.replaceAll('"', '').split(','));
}

function head({ body }: HttpRequest): string {
  return body.toString('latin1', 0, 64);
}

/** `curl -d` labels its JSON as a form. */
function isJsonByMistake(message: HttpRequest): boolean {
  return ['', 'application/x-www-form-urlencoded'].includes(typeOf(message)) && /^\s*[[{]/.test(head(message));
}

function requireJson(message: HttpRequest, types: string): void {
  const type = typeOf(message);
  if (type === 'application/json' || isJsonByMistake(message)) return;
  throw unreadable(`the Content-Type is ${quote(type)}; send ${types}`, 'unsupported_media');
}

function predictions(response: InferResponse): Writable {
  return writePredictions(response, { bytes: 'base64' });
}

const ERROR_CODES: Readonly<Record<number, string>> = {
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'RESOURCE_DOES_NOT_EXIST',
  429: 'REQUEST_LIMIT_EXCEEDED',
  501: 'NOT_IMPLEMENTED',
  503: 'TEMPORARILY_UNAVAILABLE',
  504: 'DEADLINE_EXCEEDED',
};

function error({ status, message }: GatewayError): HttpReply {
  const code = ERROR_CODES[status] ?? (status < 500 ? 'BAD_REQUEST' : 'INTERNAL_ERROR');
  return jsonReply({ error_code: code, message }, status);
}
