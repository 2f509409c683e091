import { rowOf } from '../../codecs/json/from-tensor.js';
import { jsonLeaves, type Leaf } from '../../codecs/json/leaves.js';
import { parseJson } from '../../codecs/json/read.js';
import { typeRows } from '../../codecs/json/type-rows.js';
import { writeJson } from '../../codecs/json/write.js';
import { isFloat } from '../../core/datatype.js';
import type { InferResponse } from '../../core/inference.js';
import { commonRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { formatShape, isBytes, JSON_ROWS, numberAt, sameShape } from '../../core/tensor.js';

/** How two models' answers to the same rows differ in one output. It is plain data. */
export interface OutputDifference {
  /** The first model's name for it, and the second's. */
  readonly names: readonly [string, string];
  /** Per row: the largest difference between two numbers, or Infinity where more than numbers differ. */
  readonly gaps: Float64Array;
  /** Per row: 1 where they disagree. */
  readonly disagrees: Uint8Array;
  /** It has one whole number or text per row. */
  readonly isLabel: boolean;
  /** Why no row can agree. */
  readonly flaw?: string;
}

export interface Differences {
  readonly rows: number;
  readonly outputs: readonly OutputDifference[];
  /** Those that only one of the models gives. */
  readonly unpaired: readonly string[];
  /** For each of `outputs`, the two tensors, where the report may show values. */
  readonly values?: readonly (readonly [Tensor, Tensor])[];
}

export function outputsOf(response: InferResponse): readonly Tensor[] {
  return typeRows(response.read?.() ?? response).outputs;
}

/** Compares two answers, whatever their protocols. Outputs that have no first dimension in common are one row. */
export function differencesOf(
  ours: readonly Tensor[],
  theirs: readonly Tensor[],
  tolerance: number,
): Required<Differences> {
  const values = pairsOf(ours, theirs);
  const rows = commonRows(values.map(([a]) => a)) || 1;
  const unpaired = [ours, theirs].flatMap((all, side) =>
    all.filter((output) => !values.some((pair) => pair[side] === output)),
  );
  return {
    rows,
    values,
    outputs: values.map(([a, b]) => differenceOf(a, b, rows, tolerance)),
    unpaired: unpaired.map(({ name }) => name),
  };
}

export function isAgreement({ outputs }: Differences): boolean {
  return outputs.length > 0 && outputs.every(({ disagrees }) => !disagrees.includes(1));
}

/** By name where the answers have names in common; else by shape and kind; else by position. */
function pairsOf(ours: readonly Tensor[], theirs: readonly Tensor[]): (readonly [Tensor, Tensor])[] {
  const isLike = (a: Tensor, b: Tensor) => haveOneShape(a, b) && isFloat(a.datatype) === isFloat(b.datatype);
  const tests = [(a: Tensor, b: Tensor) => a.name === b.name && a.name !== '', isLike, haveOneShape, () => true];
  const partners = new Map<Tensor, Tensor>();
  for (const [at, test] of tests.entries()) {
    for (const a of ours.filter((each) => !partners.has(each))) {
      const b = theirs.find((each) => test(a, each) && ![...partners.values()].includes(each));
      if (b) partners.set(a, b);
    }
    if (at === 0 && partners.size > 0) break;
  }
  return ours.flatMap((a) => (partners.has(a) ? [[a, partners.get(a)!] as const] : []));
}

/** Servers differ on dimensions of 1, as between `[N]` and `[N,1]`. */
function haveOneShape(a: Tensor, b: Tensor): boolean {
  const squeezed = ({ shape }: Tensor) => shape.filter((size) => size !== 1);
  return sameShape(squeezed(a), squeezed(b));
}

function differenceOf(a: Tensor, b: Tensor, rows: number, tolerance: number): OutputDifference {
  const names = [a.name, b.name] as const;
  const [gaps, disagrees] = [new Float64Array(rows), new Uint8Array(rows)];
  const width = a.data.length / rows;
  if (!haveOneShape(a, b)) {
    const [first, second] = [a, b].map(({ shape }) => formatShape(shape.slice(1)));
    const flaw = `a row has shape ${first} in the one and ${second} in the other`;
    return { names, gaps: gaps.fill(Infinity), disagrees: disagrees.fill(1), isLabel: false, flaw };
  }
  const note = (row: number, x: Leaf, y: Leaf): void => {
    if (x === y || Object.is(x, y)) return;
    const areWhole = typeof x === 'bigint' && typeof y === 'bigint';
    const distance = areWhole
      ? Number(x - y)
      : typeof x === 'string' || typeof y === 'string'
        ? NaN
        : Number(x) - Number(y);
    const gap = Number.isNaN(distance) ? Infinity : Math.abs(distance);
    gaps[row] = Math.max(gaps[row]!, gap);
    if (areWhole || gap === Infinity || gap > tolerance * (1 + Math.abs(Number(x)))) disagrees[row] = 1;
  };
  const areJson = a.mediaType === JSON_ROWS || b.mediaType === JSON_ROWS;
  for (let at = 0; at < a.data.length; at++) {
    const row = Math.floor(at / width);
    if (!areJson) note(row, leafAt(a, at), leafAt(b, at));
    else {
      const [xs, ys] = [leavesAt(a, at), leavesAt(b, at)];
      if (xs.length !== ys.length) note(row, '', 0);
      else for (const [place, x] of xs.entries()) note(row, x, ys[place]!);
    }
  }
  return { names, gaps, disagrees, isLabel: width === 1 && !areJson && !(isFloat(a.datatype) && isFloat(b.datatype)) };
}

/** A null is a NaN, as it is in most protocols. */
function leafAt(tensor: Tensor, at: number): Leaf {
  const { data, datatype, nulls } = tensor;
  if (nulls?.[at]) return Number.NaN;
  if (isBytes(data)) return data[at]!.toString('latin1');
  return isFloat(datatype) ? numberAt(tensor, at) : BigInt(data[at]!);
}

function leavesAt(tensor: Tensor, at: number): Leaf[] {
  return jsonLeaves(parseJson(writeJson(rowOf({ ...tensor, shape: [tensor.data.length] }, at, { bytes: 'b64' }))));
}
