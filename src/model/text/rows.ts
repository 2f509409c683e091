import type { InferRequest } from '../../core/inference.js';
import { bytesOf, numericFromBytes } from '../../core/raw.js';
import type { Signature } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import type { Tokens } from './tokenizer.js';

// Between the tokenizer and the encoder, a row of tokens is one BYTES element. So rows of any length can be merged,
// halved and dealt out as any others, and are padded only once a call is made up.

const ROWS: Signature = {
  inputs: [
    { name: 'ids', datatype: 'BYTES', shape: [-1] },
    { name: 'types', datatype: 'BYTES', shape: [-1] },
    { name: 'skipped', datatype: 'INT32', shape: [-1] },
  ],
  outputs: [{ name: 'result', rowAxis: 0 }],
};

export function requestOf(
  rows: readonly Tokens[],
  { model, version, label, signatureName }: InferRequest,
  maxRows: number | undefined,
): InferRequest {
  const shape = [rows.length];
  const inputs: Tensor[] = [
    { name: 'ids', datatype: 'BYTES', shape, data: rows.map(({ ids }) => bytesOf(ids)) },
    { name: 'types', datatype: 'BYTES', shape, data: rows.map(({ types }) => bytesOf(types)) },
    { name: 'skipped', datatype: 'INT32', shape, data: Int32Array.from(rows, ({ skipped }) => skipped) },
  ];
  return { model, version, label, signatureName, operation: 'predict', signature: ROWS, inputs, maxRows };
}

export function tokensIn({ inputs: [ids, types, skipped] }: InferRequest): Tokens[] {
  const integers = (bytes: unknown) => numericFromBytes('INT32', bytes as Buffer) as Int32Array;
  return Array.from(skipped!.data as Int32Array, (count, row) => ({
    ids: integers(ids!.data[row]),
    types: integers(types!.data[row]),
    skipped: count,
  }));
}

/** Of a request of one row. */
export function lengthOfRow({ inputs }: InferRequest): number {
  return (inputs[0]!.data[0] as Buffer).length / Int32Array.BYTES_PER_ELEMENT;
}
