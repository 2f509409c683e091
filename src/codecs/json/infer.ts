import type { Datatype } from '../../core/datatype.js';
import { attempt } from '../../core/errors.js';
import { type Json, JsonNumber } from '../../core/json.js';
import { MAX_RANK, type Tensor, type Untyped } from '../../core/tensor.js';
import { isB64 } from './base64.js';
import { jsonRows } from './json-rows.js';
import { type Layout, type Leaf, layoutOf } from './layout.js';
import { PackedNumbers, Tokens } from './packed.js';
import { columnsOf, fieldsOf } from './pivot.js';
import { FLOAT_TOKEN, HUGE_TOKEN } from './read-number.js';
import { readLeaves, readTensor } from './read-tensor.js';

/** A tensor whose datatype is guessed from the spelling; JSON rows where no datatype holds the values exactly. */
export function inferTensor(name: string, json: Json): Tensor {
  const guess = guessTensor(name, layoutOf(json));
  const { datatype, shape, data, mediaType, nulls } = guess ?? jsonRows(name, json);
  return { name, datatype, shape, data, mediaType, nulls, untyped: new UntypedJson(json, guess) };
}

/** Objects with the same keys as one tensor per key, in the order of first sight. With `sparse`, a missing key is null. */
export function pivotRecords(rows: readonly Json[], options?: { sparse?: boolean }): Tensor[] | undefined {
  const fields = fieldsOf(rows, options?.sparse ?? false);
  return fields && Array.from(fields, ([key, column]) => inferTensor(key, column));
}

class UntypedJson implements Untyped {
  readonly #json: Json;
  readonly #guess: Tensor | undefined;

  constructor(json: Json, guess: Tensor | undefined) {
    this.#json = json;
    this.#guess = guess;
  }

  as(datatype: Datatype, name: string): Tensor {
    return this.#guess?.datatype === datatype ? { ...this.#guess, name } : readTensor(name, this.#json, datatype);
  }

  rows(name: string): Tensor {
    return jsonRows(name, this.#json);
  }

  columns(): Tensor[] | undefined {
    return columnsOf(this.#json)?.map((column) => inferTensor('', column));
  }
}

// The kinds of element, as bits.
const INTEGER = 1;
const FLOAT = 2;
const BOOLEAN = 4;
const TEXT = 8;
const B64 = 16;
const OTHER = 32;

function kindOf(leaf: Leaf): number {
  if (leaf instanceof PackedNumbers) return leaf.spelling & FLOAT_TOKEN ? FLOAT : INTEGER;
  if (leaf instanceof JsonNumber) return leaf.isInteger ? INTEGER : FLOAT;
  if (leaf === null) return 0;
  if (typeof leaf === 'string') return TEXT;
  if (typeof leaf === 'boolean') return BOOLEAN;
  return isB64(leaf) ? B64 : OTHER;
}

function guessTensor(name: string, layout: Layout): Tensor | undefined {
  if (layout.ragged || layout.shape.length > MAX_RANK) return undefined;
  let kinds = 0;
  for (const leaf of layout.leaves) kinds |= kindOf(leaf);
  const read = (datatype: Datatype): Tensor | undefined => attempt(() => readLeaves(name, layout, datatype));
  if (kinds === INTEGER) return read('INT64') ?? read('UINT64');
  if (kinds === BOOLEAN) return read('BOOL');
  if (kinds === TEXT || kinds === B64) return read('BYTES');
  return kinds <= (INTEGER | FLOAT) && layout.leaves.every(keepsIntegers) ? read('FP64') : undefined;
}

/** Whether every integer token is exactly its double. */
function keepsIntegers(leaf: Leaf): boolean {
  if (leaf instanceof JsonNumber) return leaf.text.length < 16 || keepsInteger(leaf);
  if (!(leaf instanceof PackedNumbers && leaf.spelling & HUGE_TOKEN)) return true;
  const { values } = leaf.source;
  const tokens = new Tokens(leaf);
  for (let index = 0; index < leaf.count; index++) {
    const large = Math.abs(values[leaf.offset + index]!) > Number.MAX_SAFE_INTEGER;
    if (large && !keepsInteger(new JsonNumber(tokens.at(index)))) return false;
  }
  return true;
}

function keepsInteger(number: JsonNumber): boolean {
  return !number.isInteger || (Number.isFinite(number.value) && BigInt(number.text) === BigInt(number.value));
}
