import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Pooling } from '../../config/text-schema.js';
import { badReply } from '../../core/errors.js';
import type { Tensor } from '../../core/tensor.js';
import type { Dense } from '../folder/modules.js';
import type { Tokens } from './tokenizer.js';

/** One vector for each row, from `[rows, length, width]`. Padding never counts. */
export function pool(states: Tensor, rows: readonly Tokens[], modes: readonly Pooling[]): Tensor {
  const [, length, width] = states.shape as [number, number, number];
  const values = states.data as Float32Array;
  const data = new Float32Array(rows.length * modes.length * width);
  const vector = new Float64Array(width);
  for (const [row, { ids, skipped }] of rows.entries()) {
    const tokens = values.subarray(row * length * width, (row * length + ids.length) * width);
    for (const [at, mode] of modes.entries()) {
      poolRow(mode, tokens, Math.min(skipped, ids.length - 1), vector);
      data.set(vector, (row * modes.length + at) * width);
    }
  }
  return { name: states.name, datatype: 'FP32', shape: [rows.length, modes.length * width], data };
}

function poolRow(mode: Pooling, tokens: Float32Array, skipped: number, vector: Float64Array): void {
  const width = vector.length;
  if (mode === 'cls' || mode === 'lasttoken') {
    vector.set(mode === 'cls' ? tokens.subarray(0, width) : tokens.subarray(-width));
    return;
  }
  vector.fill(mode === 'max' ? -Infinity : 0);
  let total = 0;
  for (let start = skipped * width; start < tokens.length; start += width) {
    const weight = mode === 'weightedmean' ? start / width + 1 : 1;
    total += weight;
    if (mode === 'max') for (let at = 0; at < width; at++) vector[at] = Math.max(vector[at]!, tokens[start + at]!);
    else for (let at = 0; at < width; at++) vector[at]! += weight * tokens[start + at]!;
  }
  const divisor = mode === 'max' ? 1 : mode === 'mean_sqrt_len_tokens' ? Math.sqrt(total) : total;
  for (let at = 0; at < width; at++) vector[at]! /= divisor;
}

/** How many multiplications are done before other requests get a turn. */
const STRETCH = 2_000_000;

export async function project(vectors: Tensor, { weight, bias, activation }: Dense): Promise<Tensor> {
  const [rows, width] = vectors.shape as [number, number];
  const [outputs, inputs] = weight.shape as [number, number];
  if (inputs !== width) throw badReply(`it pools to ${width} values, but the Dense module takes ${inputs}`);
  const [values, weights] = [vectors.data as Float32Array, weight.data as Float32Array];
  const data = new Float32Array(rows * outputs);
  for (let row = 0; row < rows; row++) {
    if ((row + 1) % Math.ceil(STRETCH / weights.length) === 0) await nextTurn();
    for (let out = 0; out < outputs; out++) {
      let sum = Number(bias?.data[out] ?? 0);
      for (let at = 0; at < width; at++) sum += weights[out * width + at]! * values[row * width + at]!;
      data[row * outputs + out] = activation(sum);
    }
  }
  return { ...vectors, shape: [rows, outputs], data };
}
