import { field, integerAt, objectAt, stringAt } from '../../../codecs/json/fields.js';
import { flat, formatElement } from '../../../codecs/json/from-tensor.js';
import { readTensor } from '../../../codecs/json/read-tensor.js';
import type { Writable } from '../../../codecs/json/write.js';
import { isFloat } from '../../../core/datatype.js';
import { badReply, badRequest, quote } from '../../../core/errors.js';
import type { InferRequest, InferResponse } from '../../../core/inference.js';
import type { Json, JsonObject } from '../../../core/json.js';
import { JsonNumber } from '../../../core/json.js';
import { sliceAlong } from '../../../core/rows.js';
import { activated, normalized, rank } from '../../../core/scores.js';
import type { Activation, Signature, TextTask } from '../../../core/signature.js';
import { stackIfExact } from '../../../core/table.js';
import type { Tensor } from '../../../core/tensor.js';
import { formatShape, labelOf, numberAt } from '../../../core/tensor.js';
import type { RoutedMessage } from '../../http.js';
import type { TextOptions } from './options.js';
import type { TextPayload } from './requests.js';
import { ofTexts, textsAt } from './requests.js';
import { classesOf } from './signatures.js';

// Reading any model's answer as vectors, scores or labels.

/** The model's floats, as a matrix with a row for each input. */
export function matrixIn({ outputs, table }: InferResponse, wanted: string): Tensor {
  const isNumbers = ({ datatype, shape }: Tensor) => datatype !== 'BYTES' && (shape.length === 1 || shape.length === 2);
  const stacked = table && outputs.length > 1 && outputs.every(isNumbers) ? stackIfExact(outputs) : undefined;
  const fitting = stacked ? [stacked] : outputs.filter(isNumbers);
  const output = fitting.find(({ datatype }) => isFloat(datatype)) ?? (outputs.length === 1 ? fitting[0] : undefined);
  if (output) return output.shape.length === 2 ? output : { ...output, shape: [output.data.length, 1] };
  const found = outputs.map(({ name, datatype, shape }) => `${labelOf(name)} ${datatype} ${formatShape(shape)}`);
  throw badRequest(`this route needs ${wanted} for each input, but the model gives ${found.join(', ')}`);
}

export interface VectorOptions {
  /** Keeps this many values, and normalizes those. */
  readonly dimensions?: number;
  readonly normalize?: boolean;
}

export function vectorsIn(response: InferResponse, { dimensions, normalize }: VectorOptions = {}): Tensor {
  const vectors = matrixIn(response, 'a vector');
  const width = vectors.shape[1]!;
  if (dimensions !== undefined && dimensions > width) {
    throw badRequest(`"dimensions" is ${dimensions}, but the model's vectors have ${width}`);
  }
  if (dimensions === undefined || dimensions === width) return normalize ? normalized(vectors) : vectors;
  const kept = sliceAlong(vectors, 1, 0, dimensions);
  return normalize === false ? kept : normalized(kept);
}

/** Refuses a model that is known to be for something else, whose numbers could otherwise pass for the answer. */
export async function requireTask({ model }: RoutedMessage, ...tasks: TextTask[]): Promise<Signature> {
  const signature = await model.signature();
  const { task } = signature;
  if (task === undefined || tasks.includes(task)) return signature;
  throw badRequest(`this route is for a model that can ${tasks[0]}, and ${quote(model.name)} is one to ${task}`);
}

function scoreAt(scores: Tensor, index: number): Writable {
  return Number.isFinite(Number(numberAt(scores, index))) ? new JsonNumber(formatElement(scores, index)) : null;
}

/** Best first. */
export function rankedTexts(response: InferResponse, limit?: number): { index: number; score: Writable }[] {
  const scores = matrixIn(response, 'a score');
  if (scores.shape[1] !== 1)
    throw badRequest(`this route needs one score for each text, but the model gives ${scores.shape[1]}`);
  const best = rank({ ...scores, shape: [scores.data.length] }, limit)[0]!;
  return best.map((index) => ({ index, score: scoreAt(scores, index) }));
}

/** For each row, best first. `activation` is the caller's wish, which a text model has met already. */
export function rankedLabels(
  response: InferResponse,
  signature: Signature,
  activation: Activation | undefined,
  limit?: number,
): { label: string; score: Writable }[][] {
  const { labels, activation: usual } = classesOf(signature);
  const scores = activated(matrixIn(response, 'scores'), usual ? (activation ?? usual) : 'none');
  return rank(scores, limit).map((best, row) =>
    best.map((index) => ({
      label: labels?.[index] ?? `LABEL_${index}`,
      score: scoreAt(scores, row * scores.shape[1]! + index),
    })),
  );
}

/** How alike one sentence is to each of the others, by the cosine of their vectors. */
export function similarityPayload(inputs: JsonObject, options: TextOptions): TextPayload {
  const source = stringAt(inputs.get('source_sentence'), '"source_sentence"');
  return {
    ...ofTexts([source, ...textsAt(inputs.get('sentences'), '"sentences"')], options),
    answer(response) {
      const vectors = vectorsIn(response, { normalize: true });
      const [rows, width] = vectors.shape as [number, number];
      const data = new Float32Array(rows - 1).map((_, row) => {
        let sum = 0;
        for (let at = 0; at < width; at++) {
          sum += Number(numberAt(vectors, at)) * Number(numberAt(vectors, (row + 1) * width + at));
        }
        return sum;
      });
      return flat({ name: '', datatype: 'FP32', shape: [rows - 1], data });
    },
  };
}

/** A server's scores, which come ranked, in the order of the texts. */
export function scoresInOrder(results: readonly Json[], key: string, request: InferRequest): Tensor {
  const rows = request.inputs[0]?.shape[0] ?? results.length;
  const scores = byIndex(results, rows).map((result) => result.get(key) ?? null);
  return { ...readTensor('score', scores, 'FP32'), shape: [rows] };
}

/** Objects that each have an `index`, by that. */
export function byIndex(items: readonly Json[], rows: number): JsonObject[] {
  const objects = items.map((item) => objectAt(item, 'each result'));
  const found = new Map(objects.map((item, at) => [field(item, 'index', integerAt) ?? at, item]));
  return Array.from({ length: Math.max(rows, items.length) }, (_, at) => {
    const item = found.get(at);
    if (!item || items.length !== rows) throw badReply(`it does not have one result for each of ${rows} texts`);
    return item;
  });
}
