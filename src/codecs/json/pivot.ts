import { isObject, itemsOf, type Json, type JsonObject } from '../../core/json.js';
import { spend } from '../../core/memory/meter.js';
import { refuseMostlyEmpty } from '../../core/table.js';
import { CLOSE_LIST, COMMA, OPEN_LIST } from './ascii.js';
import { isB64 } from './base64.js';
import { lengthOf } from './layout.js';
import { MAX_COLUMNS, tooMany } from './limits.js';
import { PackedNumbers } from './packed.js';
import { parseJson } from './read.js';

/** A list of equally long lists as one list per position; undefined for anything else. */
export function columnsOf(json: Json): Json[] | undefined {
  if (json instanceof PackedNumbers) return json.shape.length > 1 ? packedColumns(json) : undefined;
  const rows = itemsOf(json);
  const width = lengthOf(rows?.[0] ?? null);
  if (!rows || width === undefined || rows.some((row) => lengthOf(row) !== width)) return undefined;
  checkWidth(width);
  spend(8 * rows.length * width);
  const cells = rows.map((row) => itemsOf(row)!);
  return Array.from({ length: width }, (_, column) => cells.map((row) => row[column]!));
}

/** Each column has its own spelling, so the text is regrouped and read again, still with no object per number. */
function packedColumns(list: PackedNumbers): Json[] {
  const width = list.shape[1]!;
  checkWidth(width);
  spend(list.end - list.start);
  const sizes = new Array<number>(width).fill(1);
  let cell = 0;
  list.forEachSpan(2, (start, end) => {
    sizes[cell++ % width]! += end - start + 1;
  });

  const { bytes } = list.source;
  const texts = sizes.map((size) => Buffer.allocUnsafe(size));
  const filled = sizes.fill(0);
  list.forEachSpan(2, (start, end) => {
    const column = cell++ % width;
    const text = texts[column]!;
    let to = filled[column]!;
    text[to] = to === 0 ? OPEN_LIST : COMMA;
    for (let at = start; at < end; at++) text[++to] = bytes[at]!;
    text[++to] = CLOSE_LIST;
    filled[column] = to;
  });
  return texts.map((text) => parseJson(text));
}

/** A list of objects as one list per key; undefined for anything else, or if the keys differ and it is not sparse. */
export function fieldsOf(rows: readonly Json[], sparse: boolean): Map<string, Json[]> | undefined {
  if (rows.length === 0 || !rows.every(isRecord)) return undefined;
  const given = rows.reduce((sum, { size }) => sum + size, 0);
  const fields = new Map<string, Json[]>();
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index]!;
    if (!sparse && row.size !== rows[0]!.size) return undefined;
    for (const [key, value] of row) {
      let column = fields.get(key);
      if (!column) {
        if (!sparse && index > 0) return undefined;
        checkWidth(fields.size + 1);
        refuseMostlyEmpty(rows.length, fields.size + 1, given);
        spend(8 * rows.length);
        column = new Array<Json>(rows.length).fill(null);
        fields.set(key, column);
      }
      column[index] = value;
    }
  }
  return fields;
}

function isRecord(json: Json): json is JsonObject {
  return isObject(json) && !isB64(json);
}

function checkWidth(columns: number): void {
  if (columns > MAX_COLUMNS) throw tooMany('the table', MAX_COLUMNS, 'columns');
}
