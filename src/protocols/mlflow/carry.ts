import { dig } from '../../codecs/json/fields.js';
import { layoutOf } from '../../codecs/json/layout.js';
import { PackedNumbers } from '../../codecs/json/packed.js';
import { columnsOf, fieldsOf } from '../../codecs/json/pivot.js';
import { parseJson } from '../../codecs/json/read.js';
import { HUGE_TOKEN } from '../../codecs/json/read-number.js';
import { readLeaves } from '../../codecs/json/read-tensor.js';
import { jsonText } from '../../codecs/json/write.js';
import { isFloat } from '../../core/datatype.js';
import { attempt, GatewayError } from '../../core/errors.js';
import type { Carriage } from '../../core/inference.js';
import type { Json } from '../../core/json.js';
import { isList, isObject, itemsOf, JsonNumber } from '../../core/json.js';
import type { HttpRequest } from '../../core/message.js';
import { mediaTypeOf } from '../../core/message.js';
import type { InputSpec, Signature } from '../../core/signature.js';
import { positionOf } from '../../core/tensor.js';
import type { Keys } from '../shared/carry/envelope.js';
import { columnsAt } from '../shared/carry/envelope.js';
import type { Kinds } from '../shared/carry/kinds.js';
import { carryCsv, carryJson, isWorthCarrying, plainJson } from '../shared/carry/request.js';
import { CSV } from '../shared/handlers/negotiation.js';

/** The body's rows, and whether they become a pandas frame, in which each column is typed by itself. */
interface Rows {
  readonly keys: Keys;
  readonly isFrame: boolean;
  /** The frame's column names, where its rows are lists. */
  readonly names?: Json;
  readonly index?: Keys;
}

const KEYS = ['dataframe_split', 'dataframe_records', 'instances', 'inputs'];

/** Without a signature, MLflow 1 turns a column of such a name into dates if all of it looks like them. */
const DATE_NAME = /_at$|_time$|^timestamp|^(modified|date|datetime)$/i;

export function carryMlflow(message: HttpRequest, signature: Signature): Carriage | 'whole' {
  if (mediaTypeOf(message.headers['content-type']) === CSV) return carryCsv(message, true);
  const json = jsonToCheck(message, signature);
  if (!isObject(json) || ['messages', 'prompt', 'input'].some((word) => json.has(word))) return 'whole';
  const [key, other] = KEYS.filter((each) => json.has(each));
  if (key === undefined || other !== undefined) return 'whole';
  const rows = key === 'dataframe_split' ? splitAt(json, [key]) : { keys: [key], isFrame: key === 'dataframe_records' };
  return carryRows(message, json, rows, signature, false);
}

export function carryMlflow1(message: HttpRequest, signature: Signature): Carriage | 'whole' {
  if (mediaTypeOf(message.headers['content-type']) === CSV) return carryCsv(message, true);
  const json = jsonToCheck(message, signature);
  if (json === undefined) return 'whole';
  const key = isObject(json) ? KEYS.slice(2).find((each) => json.has(each)) : undefined;
  const rows = key ? { keys: [key], isFrame: false } : isList(json) ? { keys: [], isFrame: true } : splitAt(json, []);
  return carryRows(message, json, rows, signature, true);
}

/** With a signature, even a body that is too large to share a call has its values checked. */
function jsonToCheck(message: HttpRequest, { inputs }: Signature): Json | undefined {
  return inputs.length > 0 && message.body[0] !== 0xef ? attempt(() => parseJson(message.body)) : plainJson(message);
}

function splitAt(json: Json, at: Keys): Rows {
  const index = isList(dig(json, ...at, 'index')) ? [...at, 'index'] : undefined;
  return { keys: [...at, 'data'], isFrame: true, names: dig(json, ...at, 'columns'), index };
}

function carryRows(
  message: HttpRequest,
  json: Json,
  rows: Rows,
  signature: Signature,
  isOld: boolean,
): Carriage | 'whole' {
  const { keys, isFrame, index } = rows;
  const value = dig(json, ...keys);
  const columns = value === undefined ? undefined : columnsIn(value, rows, signature);
  for (const [name, cells] of columns ?? []) refuseCorruption(name, cells, specOf(name, signature));
  if (!isWorthCarrying(message) || (isFrame && !columns)) return 'whole';
  if (isOld && isFrame && [...columns!.keys()].some((name) => DATE_NAME.test(name))) return 'whole';

  // Its reader refuses data of three dimensions, which rows of other lengths would hide.
  if (isOld && isFrame && [...columns!.values()].every((cells) => layoutOf(cells).shape.length > 1)) return 'whole';

  const lists = isFrame || keys.length === 0 ? [keys, ...(index ? [index] : [])] : columnsAt(json, keys[0]!);
  const survey = (kinds: Kinds, list: Json, at: Keys): void => {
    if (!isFrame || at === index) {
      kinds.addRows(JSON.stringify(at), list, true);
      return;
    }
    // The order of keys sets the order of columns, and a key that a row lacks is not the same as a null.
    if (Array.isArray(list))
      for (const row of list) kinds.add('', isObject(row) ? `keys ${JSON.stringify([...row.keys()])}` : 'list');
    for (const [name, cells] of columns!) surveyColumn(kinds, name, cells, specOf(name, signature));
  };

  return carryJson(message, json, { lists, survey, fixed: [[...keys.slice(0, -1), 'columns']] });
}

/** The cells of each column by its name or position; of one array, all of it under no name. */
function columnsIn(value: Json, { isFrame, names }: Rows, { table, inputs }: Signature): Map<string, Json> | undefined {
  if (isObject(value)) return isFrame ? undefined : new Map(value);
  const records = Array.isArray(value) ? attempt(() => fieldsOf(value, true)) : undefined;
  if (records) return records;
  if (!isFrame && !(table && inputs.length > 1)) return new Map([['', value]]);
  const labels = itemsOf(names)?.map((name) => (typeof name === 'string' ? name : jsonText(name)));
  const columns = attempt(() => columnsOf(value));
  if (!columns || (labels && new Set(labels).size !== columns.length)) return undefined;
  return new Map(columns.map((cells, at) => [labels?.[at] ?? String(at), cells]));
}

function specOf(name: string, { inputs, table }: Signature): InputSpec | undefined {
  if (inputs.length === 1 && (name === '' || (!table && inputs[0]!.name === ''))) return inputs[0];
  return inputs.find((spec, at) => (spec.name || String(at)) === name);
}

/** A declared type is cast cell by cell, so callers who spell its values differently can share a call. */
function surveyColumn(kinds: Kinds, name: string, cells: Json, spec: InputSpec | undefined): void {
  const place = JSON.stringify(name);
  const every = (test: (cell: Json) => boolean) => Array.isArray(cells) && cells.every(test);
  const isNumbers =
    cells instanceof PackedNumbers
      ? cells.shape.length === 1 && !(cells.spelling & HUGE_TOKEN)
      : every((cell) => cell instanceof JsonNumber && cell.text.length < 16);
  const isText = spec?.datatype === 'BYTES' && !spec.contentType && every((cell) => typeof cell === 'string');
  if (isText || (spec?.datatype && isFloat(spec.datatype) && isNumbers)) kinds.add(place, 'as declared');
  else kinds.addRows(place, cells, false);
}

/** MLflow makes 1 of 1.7, wraps an integer that overflows, and takes "false" for true and null for false. */
function refuseCorruption(name: string, cells: Json, spec: InputSpec | undefined): void {
  const datatype = spec?.datatype;
  if (!datatype || datatype === 'BYTES') return;
  const { shape, leaves, ragged } = layoutOf(cells);
  if (ragged) return;
  if (datatype === 'BOOL' && !spec.optional && leaves.includes(null)) {
    const message = `${positionOf(name, shape, leaves.indexOf(null))} is null, which MLflow would read as false; send true or false`;
    throw new GatewayError('bad_request', message, { final: true });
  }
  // Text that spells a number is the server's to read.
  const checked = leaves.map((leaf) => {
    if (datatype === 'BOOL') return leaf;
    return leaf instanceof JsonNumber || leaf instanceof PackedNumbers ? leaf : null;
  });
  readLeaves(name, { shape, leaves: checked, ragged }, datatype);
}
