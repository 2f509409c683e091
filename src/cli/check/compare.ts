import { jsonLeaves, type Leaf } from '../../codecs/json/leaves.js';
import { parseJson } from '../../codecs/json/read.js';
import type { Datatype } from '../../core/datatype.js';
import type { InferResponse } from '../../core/inference.js';
import { isBytes, JSON_ROWS, numberAt, sameShape, type Tensor } from '../../core/tensor.js';

/**
 * Another batch size changes the order of a matrix product's sums, and so about the sixth digit of a float32.
 * Dynamic quantisation changes the third.
 */
const TOLERANCE = 1e-4;
const COARSE_TOLERANCE: Partial<Record<Datatype, number>> = { FP16: 2e-3, BF16: 2e-2 };
/** A value near zero carries the noise of the larger terms that cancelled in it, so it is judged as one of this size. */
const LEAST_MAGNITUDE = 0.2;

export interface Difference {
  /** They differ by no more than rounding explains. */
  readonly same: boolean;
  /** Between two numbers; Infinity where text, a shape or a layout differs. */
  readonly largest: number;
}

const UNLIKE: Difference = { same: false, largest: Infinity };

export function worst(differences: readonly Difference[]): Difference {
  return {
    same: differences.every(({ same }) => same),
    largest: Math.max(0, ...differences.map(({ largest }) => largest)),
  };
}

/** How two answers of one model differ. */
export function compare({ outputs: ours }: InferResponse, { outputs: theirs }: InferResponse): Difference {
  if (ours.length !== theirs.length) return UNLIKE;
  return worst(
    ours.map((a, at) => {
      const b = a.name === '' ? theirs[at] : theirs.find(({ name }) => name === a.name);
      if (!b || !sameShape(a.shape, b.shape)) return UNLIKE;
      return compareLeaves(leavesOf(a), leavesOf(b), COARSE_TOLERANCE[a.datatype] ?? TOLERANCE);
    }),
  );
}

function compareLeaves(ours: readonly Leaf[], theirs: readonly Leaf[], tolerance: number): Difference {
  if (ours.length !== theirs.length) return UNLIKE;
  let same = true;
  let largest = 0;
  for (const [at, a] of ours.entries()) {
    const b = theirs[at]!;
    if (Object.is(a, b)) continue;
    if (typeof a === 'string' || typeof b === 'string') return UNLIKE;
    const areWhole = typeof a === 'bigint' && typeof b === 'bigint';
    const gap = Math.abs(areWhole ? Number(a - b) : Number(a) - Number(b));
    if (!Number.isFinite(gap)) return UNLIKE;
    same &&= !areWhole && gap <= tolerance * Math.max(LEAST_MAGNITUDE, Math.abs(Number(a)));
    largest = Math.max(largest, gap);
  }
  return { same, largest };
}

function leavesOf(tensor: Tensor): Leaf[] {
  const { data, datatype, mediaType } = tensor;
  if (isBytes(data)) {
    return data.flatMap((bytes) => (mediaType === JSON_ROWS ? jsonLeaves(parseJson(bytes)) : bytes.toString('latin1')));
  }
  const isWhole = datatype.includes('INT') || datatype === 'BOOL';
  return Array.from({ length: data.length }, (_, at) =>
    isWhole ? BigInt(numberAt(tensor, at)) : numberAt(tensor, at),
  );
}
