import { isList, type Json, type JsonNumber, type JsonObject, PackedList } from '../../core/json.js';
import { spend } from '../../core/memory/meter.js';
import type { PackedNumbers } from './packed.js';

/** One element, or a packed run of them. */
export type Leaf = null | boolean | string | JsonNumber | JsonObject | PackedNumbers;

export interface Layout {
  /** What the first item at each level implies. */
  readonly shape: readonly number[];
  /** In row-major order; incomplete where the nest is ragged. */
  readonly leaves: readonly Leaf[];
  /** The first value that departs from the shape. */
  readonly ragged: Ragged | undefined;
}

export interface Ragged {
  readonly path: number[];
  /** Its length; undefined where it is no list. */
  readonly length: number | undefined;
}

/** Finds the shape of nested lists and checks all of them against it, before any storage is sized by it. */
export function layoutOf(json: Json): Layout {
  if (json instanceof PackedList) return { shape: json.shape, leaves: [json as PackedNumbers], ragged: undefined };
  const shape: number[] = [];
  let first: Json | undefined = json;
  for (; Array.isArray(first); first = first[0]) shape.push(first.length);
  if (first instanceof PackedList) shape.push(...first.shape);
  const leaves: Leaf[] = [];
  return { shape, leaves, ragged: collect(json, shape, 0, leaves) };
}

export function lengthOf(json: Json): number | undefined {
  if (!isList(json)) return undefined;
  return json instanceof PackedList ? json.shape[0] : json.length;
}

function collect(json: Json, shape: readonly number[], axis: number, leaves: Leaf[]): Ragged | undefined {
  const length = lengthOf(json);
  if (length !== shape[axis]) return { path: [], length };
  if (Array.isArray(json)) {
    for (let index = 0; index < json.length; index++) {
      const ragged = collect(json[index], shape, axis + 1, leaves);
      ragged?.path.unshift(index);
      if (ragged) return ragged;
    }
    return undefined;
  }
  if (json instanceof PackedList) {
    for (let inner = 1; inner <= json.shape.length; inner++) {
      const size = json.shape[inner];
      if (size !== shape[axis + inner]) return { path: new Array<number>(inner).fill(0), length: size };
    }
  }
  spend(16);
  leaves.push(json as Leaf);
  return undefined;
}
