import { readCsv } from '../../codecs/csv.js';
import { listAt, optional } from '../../codecs/json/fields.js';
import { nested, records, rowLists } from '../../codecs/json/from-tensor.js';
import { inferTensor, jsonRows, pivotRecords } from '../../codecs/json/to-tensor.js';
import type { Writable } from '../../codecs/json/write.js';
import { badRequest, quote, unreadable } from '../../core/errors.js';
import type { InferRequest, Payload } from '../../core/inference.js';
import { isList, isObject, type Json, JsonNumber, type JsonObject } from '../../core/json.js';
import { splitColumns } from '../../core/table.js';
import { readColumns, readRows, withNames, writeColumns, writeRows } from '../shared/json/instances.js';
import { asTable } from '../shared/json/tables.js';

// The table and tensor layouts of both generations of MLflow, read from callers and written toward backends.

const BYTES = { bytes: 'base64' } as const;

/** pandas' `split` orientation. */
export function readSplit(frame: JsonObject, where: string): Payload {
  const stray = [...frame.keys()].find((key) => !['columns', 'index', 'data'].includes(key));
  if (stray !== undefined) throw badRequest(`${where} has ${quote(stray)}; it takes "columns", "index" and "data"`);
  const data = frame.get('data');
  if (!isList(data)) throw badRequest(`${where} needs "data", a list of rows`);
  const names = optional(listAt, frame.get('columns'), `"columns" in ${where}`)?.map(columnName);
  const matrix = inferTensor('', data);
  if (matrix.shape[0] === 0) throw unreadable(`"data" in ${where} is empty; send at least one row`);
  const columns = splitColumns(matrix);
  if (!columns?.length) throw unreadable(`"data" in ${where} must be a list of rows that are lists of one length`);
  if (names && names.length !== columns.length) {
    throw badRequest(`${where} names ${names.length} columns, but its rows have ${columns.length} values`);
  }
  if (names && new Set(names).size < names.length) throw unreadable(`${where} names a column twice`);
  const labels = frame.get('index') ?? undefined;
  const index = labels === undefined ? undefined : jsonRows('index', labels);
  if (index && index.shape[0] !== matrix.shape[0]) throw badRequest(`"index" in ${where} needs one label per row`);
  return {
    inputs: names ? columns.map((column, at) => ({ ...column, name: names[at]! })) : columns,
    table: 'ordered',
    index,
    // pandas tells the label 0 from the label "0".
    extras: frame.has('columns') && !Array.isArray(frame.get('columns')) ? new Map([['numbered', true]]) : undefined,
  };
}

function columnName(json: Json): string {
  if (json instanceof JsonNumber) return json.text;
  if (typeof json === 'string') return json;
  throw unreadable('each column name must be a string or a number');
}

export function writeSplit({ inputs, index, extras }: InferRequest, alwaysLabelled: boolean): Writable {
  const table = asTable(inputs);
  const named = table.every(({ name }) => name !== '');
  const positions = (length: number) => Array.from({ length }, (_, at) => at);
  const names = table.map(({ name }) => (extras?.has('numbered') ? new JsonNumber(name) : name));
  return {
    columns: named ? names : alwaysLabelled ? positions(table.length) : undefined,
    index: index ? nested(index) : alwaysLabelled ? positions(table[0]!.shape[0]!) : undefined,
    data: rowLists(table, BYTES),
  };
}

/** pandas' `records` orientation, in which a missing key is a missing value. Rows may also be lists. */
export function readRecords(json: Json | undefined, where: string): Payload {
  const rows = listAt(json, where);

  const columns = pivotRecords(rows, { sparse: true });
  if (columns?.length) return { inputs: columns, table: 'keyed' };
  const positional = rows.length > 0 && !rows.some(isObject) ? splitColumns(inferTensor('', json!)) : undefined;
  if (positional?.length) return { inputs: positional, table: 'ordered' };
  throw unreadable(`${where} must be a list of at least one row, each an object keyed by column name`);
}

export function writeRecords({ inputs }: InferRequest): Writable {
  const table = asTable(inputs);
  return table.every(({ name }) => name === '') ? rowLists(table, BYTES) : records(withNames(table), BYTES);
}

export function readCsvTable(body: Buffer): Payload {
  return { inputs: readCsv(body, { header: true }), table: 'ordered', form: 'csv' };
}

/** `instances` or `inputs`. A list of objects under `inputs` reaches the model as it is, so it is a form of its own. */
export function readTensorInput(key: 'instances' | 'inputs', value: Json): Payload {
  if (!isList(value)) return { form: key === 'inputs' ? key : 'instances-columns', ...readColumns(value) };
  const rows = readRows(value, quote(key));
  return { form: key === 'inputs' && rows.named ? 'inputs-records' : key, freeForm: true, ...rows };
}

export function writeTensorInput({ inputs, form, named, table }: InferRequest): Record<string, Writable> {
  const byName = named || table !== undefined;
  const byRow = form === 'instances' || form === 'inputs-records';
  return { [form!.split('-')[0]!]: (byRow ? writeRows : writeColumns)(inputs, byName, BYTES) };
}
