import { z } from 'zod';
import { formatElement } from '../../codecs/json/from-tensor.js';
import { writeJson } from '../../codecs/json/write.js';
import { allocate, isFloat } from '../../core/datatype.js';
import { badRequest, GatewayError, quote } from '../../core/errors.js';
import { JsonNumber } from '../../core/json.js';
import { rank, sigmoidOf, softmaxOf } from '../../core/scores.js';
import type { OutputSpec, Signature } from '../../core/signature.js';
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
  readonly sigmoid?: boolean;
}

/** Triton's `classification` parameter: the best `k` along the last axis as `value:index[:label]`. */
export function classify(scores: Tensor, k: number, { labels }: Ranking): Tensor {
  const { name, datatype, shape } = scores;
  if (datatype === 'BYTES' || datatype === 'BOOL')
    throw badRequest(`${quote(name)} is ${datatype}, which has no ranking`);
  const best = rank(scores, k);
  const data = best.flatMap((classes, row) =>
    classes.map((index) => {
      const value = numberAt(scores, row * (shape.at(-1) ?? 1) + index);
      const text = isFloat(datatype) ? (value as number).toFixed(6) : String(value);
      return Buffer.from([text, index, ...(labels?.[index] === undefined ? [] : [labels[index]])].join(':'));
    }),
  );
  const kept = best[0]?.length ?? 0;
  return { name, datatype: 'BYTES', shape: [...shape.slice(0, -1), kept], data };
}

/** TorchServe's ranked label map, along the last axis. A name that two of the best classes share gets their indexes added. */
export function labelMaps(logits: Tensor, k: number, { labels, softmax, sigmoid }: Ranking): Tensor {
  const output = withoutTrailingOnes(logits);
  const isBinary = sigmoid && labels?.length === 2 && output.shape.at(-1) === 1;
  const classes = isBinary ? 2 : output.shape.at(-1)!;
  // A header, a blank line or a background class that this model lacks, would shift every name by one.
  if (labels && labels.length > classes) {
    const mend =
      labels.length === 2 && classes === 1
        ? 'set `sigmoid: true` if that is the logit of the second'
        : labels[0] === undefined
          ? 'number them from 0'
          : 'remove the extra lines';
    const scores = classes === 1 ? 'one score' : `${classes} scores`;
    throw new GatewayError(
      'bad_reply',
      `the model gave ${scores}, but its labels name ${labels.length} classes; ${mend}`,
    );
  }
  const scores = softmax ? softmaxOf(output) : sigmoid ? sigmoidOf(isBinary ? bothSides(output) : output) : output;
  const data = rank(scores, k).map((best, row) => {
    const map = new Map<string, JsonNumber>();
    for (const index of best) {
      const label = labels?.[index] ?? String(index);
      const score = new JsonNumber(formatElement(scores, row * classes + index));
      map.set(map.has(label) ? `${label} (${index})` : label, score);
    }
    return writeJson(map);
  });
  return {
    name: output.name,
    datatype: 'BYTES',
    shape: output.shape.slice(0, -1),
    data,
    mediaType: JSON_ROWS,
    parameters: new Map(),
  };
}

/** A convolutional head leaves its classes as `[N, classes, 1, 1]`. */
function withoutTrailingOnes(scores: Tensor): Tensor {
  const { shape } = scores;
  return shape.length === 4 && shape[2] === 1 && shape[3] === 1 ? { ...scores, shape: shape.slice(0, 2) } : scores;
}

/** One logit for the second of two classes is its negative for the first. */
function bothSides(logits: Tensor): Tensor {
  const data = allocate(logits.datatype === 'FP64' ? 'FP64' : 'FP32', logits.data.length * 2);
  for (let at = 0; at < data.length; at++) data[at] = Number(numberAt(logits, at >> 1)) * (at % 2 ? 1 : -1);
  return { ...logits, datatype: logits.datatype === 'FP64' ? 'FP64' : 'FP32', shape: logits.shape.with(-1, 2), data };
}

/** Says what is known of the classes on the output that holds the scores. */
export function withClasses(signature: Signature, classes: Pick<OutputSpec, 'labels' | 'activation'> = {}): Signature {
  const scores = signature.outputs.find(({ datatype, shared }) => datatype && isFloat(datatype) && !shared);
  if (!scores || !(classes.labels ?? classes.activation)) return signature;
  const { labels = scores.labels, activation = scores.activation } = classes;
  return {
    ...signature,
    outputs: signature.outputs.map((spec) => (spec === scores ? { ...spec, labels, activation } : spec)),
  };
}
