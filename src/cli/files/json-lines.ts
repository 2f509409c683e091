import { isCaptured } from '../../codecs/capture.js';
import { isB64 } from '../../codecs/json/base64.js';
import { dig } from '../../codecs/json/fields.js';
import { inferTensor } from '../../codecs/json/infer.js';
import { jsonRows } from '../../codecs/json/json-rows.js';
import { isUtf16 } from '../../codecs/utf16.js';
import { attempt, badRequest } from '../../core/errors.js';
import type { Json, JsonObject } from '../../core/json.js';
import { isObject } from '../../core/json.js';
import { readRows } from '../../protocols/shared/json/instances.js';
import type { Reader, Rows } from './block.js';
import { openCapture } from './capture.js';
import { firstRun, lineOf, recordsOf, textOfRecord } from './records.js';

/** A file with a row on each line: an object keyed by column, or else the value of a model's one input. Or a capture. */
export async function openJsonLines(path: string): Promise<Reader> {
  const first = await firstRun(path);
  if (!first) throw new Error('it is empty');
  if (isUtf16(first.bytes)) throw new Error('it is UTF-16; save it as UTF-8');
  const firstLine = textOfRecord(first, 0).trim();
  if (firstLine === '[') throw new Error('it is one JSON array; save it as JSON Lines, with a row on each line');
  if (/[\]}]\r[[{]/.test(firstLine)) throw new Error('its lines end in CR alone; save it with LF or CRLF');
  const sample = first.starts.map((_, row) => attempt(() => lineOf(first, row)));
  if (sample.some(isCaptured)) return openCapture(path);
  return {
    columns: [...new Set(sample.flatMap((row) => (isObject(row) ? [...row.keys()] : [])))],
    async *blocks() {
      for await (const records of recordsOf(path)) {
        yield {
          count: records.starts.length,
          bytes: records.bytes.length,
          textOf: async (row) => textOfRecord(records, row),
          read: async (start, end) =>
            rowsOfJson(Array.from({ length: end - start }, (_, row) => lineOf(records, start + row))),
        };
      }
    },
  };
}

function rowsOfJson(rows: readonly Json[]): Rows {
  return {
    payload(choose) {
      const objects = rows.filter((row) => isObject(row) && !isB64(row)) as JsonObject[];
      if (objects.length === 0) return readRows(rows, 'the rows');
      const names = choose([...new Set(objects.flatMap((row) => [...row.keys()]))]);
      // A key that is left out is not a null, so such rows go by themselves.
      if (objects.length < rows.length || !objects.every((row) => names.every((name) => row.has(name))))
        throw badRequest('the rows differ in their keys');
      const inputs = names.map((name) =>
        inferTensor(
          name,
          objects.map((row) => row.get(name)!),
        ),
      );
      return { inputs, named: true, table: inputs.every(({ shape }) => shape.length === 1) ? 'keyed' : undefined };
    },
    column: (name) =>
      jsonRows(
        name,
        rows.map((row) => dig(row, name) ?? null),
      ),
  };
}
