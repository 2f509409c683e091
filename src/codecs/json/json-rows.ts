import { isList, type Json } from '../../core/json.js';
import { OBJECT_BYTES, spend } from '../../core/memory/meter.js';
import { JSON_ROWS, type Tensor } from '../../core/tensor.js';
import { nested } from './from-tensor.js';
import { lengthOf } from './layout.js';
import { PackedNumbers } from './packed.js';
import { parseJson } from './read.js';
import { writeJson } from './write.js';

/** A list as the JSON text of each item, with shape `[N]`; any other value as its own text, with shape `[]`. */
export function jsonRows(name: string, json: Json): Tensor {
  if (!isList(json)) return { name, datatype: 'BYTES', shape: [], data: [writeJson(json)], mediaType: JSON_ROWS };
  spend(lengthOf(json)! * OBJECT_BYTES);
  const data: Buffer[] = [];
  if (json instanceof PackedNumbers)
    json.forEachSpan(1, (start, end) => data.push(json.source.bytes.subarray(start, end)));
  else for (const item of json as readonly Json[]) data.push(writeJson(item));
  return { name, datatype: 'BYTES', shape: [data.length], data, mediaType: JSON_ROWS };
}

/** The inverse of `jsonRows`. The rows are joined into one text, so that rows of numbers are packed together. */
export function parseRows(tensor: Tensor): Json {
  return parseJson(writeJson(nested({ ...tensor, mediaType: JSON_ROWS })));
}
