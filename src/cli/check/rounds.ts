import { parseJson } from '../../codecs/json/read.js';
import type { ModelSettings } from '../../config/model-schema.js';
import { type Variation, varyExample } from '../../console/samples/example.js';
import { sampleRow } from '../../console/samples/rows.js';
import { scatter } from '../../console/samples/values.js';
import { isObject, itemsOf, type Json } from '../../core/json.js';
import type { Signature } from '../../core/signature.js';

const ROWS_PER_ROUND = 8;

/** From the likeliest to be accepted and to tell rows apart, to the least. */
const VARIATIONS: readonly Variation[] = [
  { factors: [0, 2] },
  { factors: [0, 6] },
  { factors: [0, 1], text: true },
  { factors: [0.8, 1] },
  { factors: [-20, 20] },
];
const SCALES = [1, 0.125, 12, 1000];

/** Sets of rows to try a model with, each of another kind. There are none without a signature or an example. */
export function* roundsOf({ example, batching }: ModelSettings, signature: Signature): Generator<Json[]> {
  const padded = Object.keys(batching?.padding?.values ?? {});
  const whole = signature.inputs.filter(({ shape }) => shape && shape[0] !== -1).map(({ name }) => name);
  function round(number: number, rowOf: (variant: number) => Json): Json[] {
    const rows = Array.from({ length: ROWS_PER_ROUND }, (_, at) => rowOf(number * ROWS_PER_ROUND + at));
    return rows.map((row, at) => shortened(sharing(row, rows[0]!, whole), padded, at % 3));
  }

  if (example !== undefined) {
    const row = parseJson(Buffer.from(example));
    for (const [at, variation] of VARIATIONS.entries())
      yield round(at, (variant) => varyExample(row, variant, variation));
  }
  if (!sampleRow(signature, 0)) return;
  for (const [at, scale] of SCALES.entries()) {
    const length = padded.length > 0 ? 4 + 3 * at : undefined;
    // Rows of one range would hide a model that scales by the largest value in the batch.
    const optionsOf = (variant: number) => ({ scale: scale * (0.5 + scatter(variant, -1) / 2), length });
    yield round(at, (variant) => sampleRow(signature, variant, optionsOf(variant))!);
  }
}

/** Padding is only put to the test by rows of different lengths. */
function shortened(row: Json, padded: readonly string[], by: number): Json {
  if (padded.length === 0) return row;
  const cut = (value: Json): Json => {
    const items = itemsOf(value);
    return items ? items.slice(0, Math.max(1, items.length - by)) : value;
  };
  if (!isObject(row)) return cut(row);
  return new Map(Array.from(row, ([name, value]) => [name, padded.includes(name) ? cut(value) : value]));
}

/** Rows share a call only if they agree on the inputs that have no batch axis. */
function sharing(row: Json, first: Json, whole: readonly string[]): Json {
  if (!isObject(row) || !isObject(first)) return row;
  return new Map(Array.from(row, ([name, value]) => [name, whole.includes(name) ? first.get(name)! : value]));
}
