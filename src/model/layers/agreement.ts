import { typeRows } from '../../codecs/json/type-rows.js';
import { isFloat } from '../../core/datatype.js';
import type { InferResponse } from '../../core/inference.js';
import { isBytes, numberAt, sameShape, type Tensor } from '../../core/tensor.js';

/**
 * Whether two models gave the same answer, whatever their protocols. Outputs are paired by name where the answers
 * have names in common, and otherwise by position; one that only one model gives is passed over.
 */
export function agree(first: InferResponse, second: InferResponse, tolerance: number): boolean {
  const ours = outputsOf(first);
  const theirs = outputsOf(second);
  const byName = ours.flatMap((a) => theirs.filter((b) => b.name === a.name).map((b) => [a, b] as const));
  const pairs = byName.length > 0 ? byName : ours.slice(0, theirs.length).map((a, at) => [a, theirs[at]!] as const);
  return pairs.length > 0 && pairs.every(([a, b]) => sameValues(a, b, tolerance));
}

function outputsOf(response: InferResponse): readonly Tensor[] {
  return typeRows(response.read?.() ?? response).outputs;
}

function sameValues(a: Tensor, b: Tensor, tolerance: number): boolean {
  // Servers differ on dimensions of 1, as between `[N]` and `[N,1]`.
  const squeezed = ({ shape }: Tensor) => shape.filter((size) => size !== 1);
  if (!sameShape(squeezed(a), squeezed(b)) || isBytes(a.data) !== isBytes(b.data)) return false;
  if (isBytes(a.data)) return a.data.every((element, at) => element.equals(b.data[at] as Buffer));
  const inexact = isFloat(a.datatype) || isFloat(b.datatype);
  for (let at = 0; at < a.data.length; at++) {
    const [x, y] = [numberAt(a, at), numberAt(b, at)];
    if (!(inexact ? isClose(Number(x), Number(y), tolerance) : BigInt(x) === BigInt(y))) return false;
  }
  return true;
}

function isClose(x: number, y: number, tolerance: number): boolean {
  return Object.is(x, y) || (Number.isFinite(x) && Math.abs(x - y) <= tolerance * (1 + Math.abs(x)));
}
