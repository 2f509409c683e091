import { objectAt, optional, without } from '../../../codecs/json/fields.js';
import { rowLists, type ViewOptions } from '../../../codecs/json/from-tensor.js';
import { jsonRows } from '../../../codecs/json/to-tensor.js';
import type { Writable } from '../../../codecs/json/write.js';
import { badRequest, quote } from '../../../core/errors.js';
import type { Carriage, InferRequest, InferResponse, Payload } from '../../../core/inference.js';
import { isList, isObject, type Json } from '../../../core/json.js';
import type { HttpRequest } from '../../../core/message.js';
import { commonRows } from '../../../core/rows.js';
import { BINARY, type Tensor } from '../../../core/tensor.js';
import type { RoutedMessage } from '../../http.js';
import { columnsAt } from '../carry/envelope.js';
import { carryJson, plainJson } from '../carry/request.js';
import {
  readColumns,
  readItem,
  readPredictions,
  readRows,
  requireRows,
  writeColumns,
  writePredictions,
  writeRows,
  writeRowwise,
} from '../json/instances.js';
import { isOneRow, withoutStockName } from './conventions.js';
import { itemOf } from './items.js';

/**
 * The JSON bodies that handlers take by convention: `array` is a bare list of rows, `instances` and `inputs` have it
 * under that key, `columns` is `{"inputs": {name: rows}}`, `item` is `{"inputs": item}` and `json` is a bare item.
 */
export const JSON_FORMS = ['array', 'instances', 'inputs', 'columns', 'item', 'json'];

/** Handlers that take files in JSON take them as base64 strings. */
export const BASE64 = { bytes: 'base64' } as const;

/** In a payload's `extras`: its caller wrote bytes as `{"b64": ...}`, so its handler expects that. */
const USES_B64 = 'b64';

export function bytesOptionOf({ extras }: InferRequest): ViewOptions {
  return extras?.has(USES_B64) ? { bytes: 'b64' } : BASE64;
}

/** Completes a payload that was read from JSON, in which a handler may take any value at all. */
export function asHandlerJson(payload: Payload, routed: RoutedMessage): Promise<Payload> {
  const usesB64 = payload.inputs.some(({ mediaType }) => mediaType === BINARY);
  const extras = usesB64 ? new Map([[USES_B64, true]]) : undefined;
  return withoutStockName({ ...payload, freeForm: true, extras }, routed);
}

export async function readJsonForm(json: Json, routed: RoutedMessage): Promise<Payload> {
  return asHandlerJson(await readLayout(json, routed), routed);
}

async function readLayout(json: Json, routed: RoutedMessage): Promise<Payload> {
  if (isList(json)) return { ...(await readList(json, 'the body', routed)), form: 'array' };
  const key = isObject(json) ? ['inputs', 'instances'].find((name) => json.has(name)) : undefined;
  if (!isObject(json) || key === undefined) return { ...readItem(json), form: 'json' };

  const stray = [...json.keys()].find((name) => name !== key && name !== 'parameters');
  if (stray !== undefined)
    throw badRequest(`${quote(stray)} cannot reach this model; send only "${key}" and "parameters"`);
  const given = optional(objectAt, json.get('parameters'), '"parameters"');
  const parameters = given?.size ? given : undefined;
  const value = json.get(key)!;
  if (key === 'instances' || isList(value))
    return { ...(await readList(value, quote(key), routed)), form: key, parameters };
  if (isObject(value) && value.size > 0 && [...value.values()].every(isList)) {
    return { ...readColumns(value), form: 'columns', parameters };
  }
  return { ...readItem(value), form: 'item', parameters };
}

async function readList(json: Json, where: string, routed: RoutedMessage): Promise<Payload> {
  const rows = readRows(json, where);
  const isItem = !rows.named && rows.inputs[0]!.shape[0] !== 0 && (await isOneRow(rows.inputs, routed));
  return isItem ? readItem(json) : { byRow: 'usually', ...rows };
}

/** The rows of a body in one of these forms, for a handler of the caller's own protocol. */
export function carryJsonForm(message: HttpRequest): Carriage | 'whole' {
  const json = plainJson(message);
  if (json === undefined) return 'whole';
  const key = isObject(json) ? ['inputs', 'instances'].find((name) => json.has(name)) : undefined;
  if (key === undefined) return carryJson(message, json, { lists: isList(json) ? [[]] : [] });
  return carryJson(message, json, { lists: columnsAt(json, key) });
}

/** Whether even a lone input goes under its name. */
export function isNamed({ named, table }: InferRequest): boolean {
  return named === true || table !== undefined;
}

/** A list with an entry per row. Columns that have no names make a list of each row. */
export function writeRowList(tensors: readonly Tensor[], named: boolean, bytes: ViewOptions = BASE64): Writable {
  requireRows(tensors, 'they cannot be written as a list of rows');
  const positional = tensors.length > 1 && tensors.every(({ name }) => name === '');
  return positional ? rowLists(tensors, bytes) : writeRows(tensors, named, bytes);
}

export function writeJsonForm(request: InferRequest): Writable {
  const { inputs, form, parameters } = request;
  const named = isNamed(request);
  const bytes = bytesOptionOf(request);
  switch (form) {
    case 'array':
      return writeRowList(inputs, named, bytes);
    case 'json':
      return writeColumns(itemOf(request), named, bytes);
    case 'item':
      return { inputs: writeColumns(itemOf(request), named, bytes), parameters };
    case 'columns':
      return { inputs: writeColumns(inputs, true, bytes), parameters };
    case 'instances':
      return { instances: writeRowList(inputs, named, bytes), parameters };
    default:
      return { inputs: writeRowList(inputs, named, bytes), parameters };
  }
}

/** The form under `inputs` that can hold these tensors. */
export function inputsFormOf({ inputs, table }: InferRequest): string {
  if (inputs.length > 1 && !table) return 'columns';
  return commonRows(inputs) === undefined ? 'item' : 'inputs';
}

export function refuseParameters({ form, parameters }: InferRequest): void {
  if (parameters?.size && !['instances', 'inputs', 'columns', 'item'].includes(form!)) {
    throw badRequest(`this request goes to the backend as ${form}, which has no room for parameters; leave them out`);
  }
}

/** A reply with a row per request row, bare or under `predictions`; undefined for any other. */
export function readRowsReply(json: Json | undefined): InferResponse | undefined {
  if (isList(json)) return { outputs: [jsonRows('', json)], form: 'bare' };
  if (!isObject(json)) return undefined;
  const rows = json.get('predictions');
  const extras = without(json, 'predictions');
  // Other fields, such as a version, are no part of the answer unless they may hold rows too.
  const mayHoldRows = [...(extras?.values() ?? [])].some((value) => isList(value) || isObject(value));
  if (isList(rows) && !mayHoldRows) return { outputs: [jsonRows('', rows)], form: 'predictions', extras };
  const byName = readPredictions(json);
  return byName.form === 'named' ? byName : undefined;
}

/** Wraps the answer in `predictions` as a backend of the caller's protocol did, or else as `wrap` says. */
export function writeJsonReply(response: InferResponse, wrap: boolean): Writable {
  const { form, item, extras = [] } = response;
  if (form === undefined ? !wrap : form !== 'predictions') return writePredictions(response, BASE64);
  const predictions = item ? writePredictions(response, BASE64) : writeRowwise(response, BASE64);
  return new Map([['predictions', predictions], ...extras]);
}
