import { allocate } from './datatype.js';
import type { Activation } from './signature.js';
import type { Tensor } from './tensor.js';
import { elementCount, numberAt } from './tensor.js';

// Arithmetic on vectors along a tensor's last axis. It is done in doubles, and rounded once.

function mapVectors(tensor: Tensor, change: (vector: number[]) => number[]): Tensor {
  const width = tensor.shape.at(-1) ?? 1;
  const datatype = tensor.datatype === 'FP64' ? 'FP64' : 'FP32';
  const data = allocate(datatype, tensor.data.length) as Float32Array;
  for (let start = 0; start < data.length; start += width) {
    const vector = new Array<number>(width);
    for (let at = 0; at < width; at++) vector[at] = Number(numberAt(tensor, start + at));
    data.set(change(vector), start);
  }
  return { ...tensor, datatype, data, untyped: undefined };
}

export function sigmoidOf(logits: Tensor): Tensor {
  return mapVectors(logits, (vector) => vector.map((logit) => 1 / (1 + Math.exp(-logit))));
}

export function softmaxOf(logits: Tensor): Tensor {
  return mapVectors(logits, (vector) => {
    const peak = vector.reduce((a, b) => Math.max(a, b));
    const weights = vector.map((logit) => Math.exp(logit - peak));
    const total = weights.reduce((a, b) => a + b);
    return weights.map((weight) => weight / total);
  });
}

export function activated(logits: Tensor, activation: Activation): Tensor {
  return activation === 'none' ? logits : (activation === 'softmax' ? softmaxOf : sigmoidOf)(logits);
}

/** Each vector at length 1. One that has it already, as nearly as floats allow, keeps its very values. */
export function normalized(vectors: Tensor): Tensor {
  return mapVectors(vectors, (vector) => {
    const length = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0));
    return Math.abs(length - 1) < 1e-6 ? vector : vector.map((value) => value / Math.max(length, 1e-12));
  });
}

/** For each vector, the positions of its `k` greatest values, best first. */
export function rank(scores: Tensor, k = Infinity): number[][] {
  const width = scores.shape.at(-1) ?? 1;
  return Array.from({ length: elementCount(scores.shape.slice(0, -1)) }, (_, row) => {
    const values = Array.from({ length: width }, (_, at) => numberAt(scores, row * width + at));
    const isBelow = (a: number, b: number) => values[a]! < values[b]! || Number.isNaN(values[a]);
    return [...values.keys()].sort((a, b) => Number(isBelow(a, b)) - Number(isBelow(b, a))).slice(0, k);
  });
}
