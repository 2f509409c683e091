import { z } from 'zod';
import { formatElement } from '../../codecs/json/from-tensor.js';
import { writeJson } from '../../codecs/json/write.js';
import { isFloat } from '../../core/datatype.js';
import { badRequest, GatewayError, quote } from '../../core/errors.js';
import { JsonNumber } from '../../core/json.js';
import { JSON_ROWS, numberAt, type Tensor } from '../../core/tensor.js';

/** TorchServe's `index_to_name.json` may give `[id, name]` for a class. */
const labelEntry = z.union([z.string(), z.tuple([z.string(), z.string()]).transform(([, name]) => name)]);
const labelsJson = z.union([z.array(labelEntry), z.record(z.string().regex(/^\d{1,7}$/), labelEntry)]);

/** Class names by index, from a file's text: one per line, a JSON list, or a JSON object keyed by index. */
export function parseLabels(text: string): readonly (string | undefined)[] {
  // A line such as `[PAD]` is a name. A Python list or dict is not, so it has to fail as JSON.
  if (!/^\s*(\[\s*["'[]|\{)/.test(text)) return readLines(text);
  const parsed = labelsJson.safeParse(JSON.parse(text));
  if (!parsed.success) throw new Error('expected a JSON list of names, or an object of names keyed by class index');
  return Object.assign([], parsed.data);
}

/** A blank line keeps its place, as a class with no name. */
function readLines(text: string): (string | undefined)[] {
  const lines = text.trimEnd().split(/\r\n|\n|\r/);
  return lines.map((line) => line.trim() || undefined);
}

export interface Ranking {
  readonly labels?: readonly (string | undefined)[];
  readonly softmax?: boolean;
}

/** For each row, the positions of its `k` greatest values within the row, best first. */
function rank(scores: Tensor, rows: number, k: number): number[][] {
  const width = rows === 0 ? 0 : scores.data.length / rows;
  return Array.from({ length: rows }, (_, row) => {
    const values = Array.from({ length: width }, (_, at) => numberAt(scores, row * width + at));
    const isBelow = (a: number, b: number) => values[a]! < values[b]! || Number.isNaN(values[a]);
    return [...values.keys()].sort((a, b) => Number(isBelow(a, b)) - Number(isBelow(b, a))).slice(0, k);
  });
}

/** Triton's `classification` parameter: the best `k` of each row as `value:index[:label]`. */
export function classify(scores: Tensor, k: number, { labels }: Ranking): Tensor {
  const { name, datatype, shape } = scores;
  if (datatype === 'BYTES' || datatype === 'BOOL')
    throw badRequest(`${quote(name)} is ${datatype}, which has no ranking`);
  const rows = shape.length > 1 ? shape[0]! : 1;
  const best = rank(scores, rows, k);
  const data = best.flatMap((classes, row) =>
    classes.map((index) => {
      const value = numberAt(scores, (row * scores.data.length) / rows + index);
      const text = isFloat(datatype) ? (value as number).toFixed(6) : String(value);
      return Buffer.from([text, index, ...(labels?.[index] === undefined ? [] : [labels[index]])].join(':'));
    }),
  );
  const kept = best[0]?.length ?? 0;
  return { name, datatype: 'BYTES', shape: shape.length > 1 ? [rows, kept] : [kept], data };
}

/** TorchServe's ranked label map, one per row. A name that two of the best classes share gets their indexes added. */
export function labelMaps(output: Tensor, k: number, { labels, softmax }: Ranking): Tensor {
  const rows = output.shape.length > 1 ? output.shape[0]! : 1;
  const classes = output.data.length / rows;
  // A header, a blank line or a background class that this model lacks, would shift every name by one.
  if (labels && labels.length > classes) {
    throw new GatewayError(
      'bad_reply',
      `the model gave ${classes} scores, but its labels file names ${labels.length} classes; remove the extra lines`,
    );
  }
  const scores = softmax ? softmaxOf(output, rows) : output;
  const data = rank(scores, rows, k).map((best, row) => {
    const map = new Map<string, JsonNumber>();
    for (const index of best) {
      const label = labels?.[index] ?? String(index);
      const score = new JsonNumber(formatElement(scores, (row * scores.data.length) / rows + index));
      map.set(map.has(label) ? `${label} (${index})` : label, score);
    }
    return writeJson(map);
  });
  return { name: output.name, datatype: 'BYTES', shape: [rows], data, mediaType: JSON_ROWS, parameters: new Map() };
}

function softmaxOf(logits: Tensor, rows: number): Tensor {
  const width = logits.data.length / rows;
  const data = new Float32Array(logits.data.length);
  for (let start = 0; start < data.length; start += width) {
    const row = Array.from({ length: width }, (_, at) => Number(numberAt(logits, start + at)));
    const peak = row.reduce((a, b) => Math.max(a, b));
    const weights = row.map((logit) => Math.exp(logit - peak));
    const total = weights.reduce((a, b) => a + b);
    data.set(
      weights.map((weight) => weight / total),
      start,
    );
  }
  return { ...logits, datatype: 'FP32', data };
}
