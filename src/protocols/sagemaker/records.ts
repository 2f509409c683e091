import { dig } from '../../codecs/json/fields.js';
import type { ViewOptions } from '../../codecs/json/from-tensor.js';
import { parseJson } from '../../codecs/json/read.js';
import { jsonRows } from '../../codecs/json/to-tensor.js';
import { writeJson } from '../../codecs/json/write.js';
import { badRequest, GatewayError } from '../../core/errors.js';
import { isList, isObject, type Json } from '../../core/json.js';
import { OBJECT_BYTES, spend } from '../../core/memory/meter.js';
import type { Tensor } from '../../core/tensor.js';
import { writeRowList } from '../shared/handlers/json-forms.js';

export const JSON_LINES = 'application/jsonlines';
export const JSON_LINES_TYPES = [JSON_LINES, 'application/jsonl', 'application/x-jsonlines', 'application/x-ndjson'];

const NEWLINE = Buffer.from('\n');

/** A value per line. Blank lines are skipped. */
export function readJsonLines(body: Buffer): Json[] {
  const lines: { text: Buffer; line: number }[] = [];
  for (let start = 0, line = 1; start < body.length; line++) {
    spend(2 * OBJECT_BYTES);
    const found = body.indexOf(NEWLINE, start);
    const text = body.subarray(start, found < 0 ? body.length : found);
    start += text.length + 1;
    if (text.some((byte) => byte > 0x20)) lines.push({ text, line });
  }

  return lines.map(({ text, line }) => parseLine(text, line));
}

function parseLine(text: Buffer, line: number): Json {
  try {
    return parseJson(text);
  } catch (error) {
    throw error instanceof GatewayError ? error.with(`in line ${line}: ${error.message}`) : error;
  }
}

export function writeJsonLines(tensors: readonly Tensor[], named: boolean, bytes?: ViewOptions): Buffer {
  const rows = jsonRows('', parseJson(writeJson(writeRowList(tensors, named, bytes))));
  return Buffer.concat((rows.data as readonly Buffer[]).flatMap((row) => [row, NEWLINE]));
}

/** The built-in algorithms take `{"data":{"features":{"values":[...]}}}` as the long spelling of `{"features":[...]}`. */
export function withShortRecords(rows: Json): Json {
  return Array.isArray(rows) ? rows.map(shorten) : rows;
}

function shorten(row: Json): Json {
  const features = dig(row, 'data', 'features');
  const values = dig(features, 'values');
  if (!isObject(row) || row.size > 1 || !isObject(features) || !isList(values)) return row;
  if (features.size > 1)
    throw badRequest('a record with "keys" or "shape" is sparse; send every value under "features"');
  return new Map([['features', values]]);
}
