/** Powers of ten as the sum of two doubles, which is good to about 106 bits. */
export const MAX_POWER = 100;

const high = new Float64Array(2 * MAX_POWER + 1);
const low = new Float64Array(2 * MAX_POWER + 1);

const SCALE_BITS = 512;
for (let power = -MAX_POWER; power <= MAX_POWER; power++) {
  const one = 1n << BigInt(SCALE_BITS);
  const scaled = power < 0 ? one / 10n ** BigInt(-power) : one * 10n ** BigInt(power);
  const nearest = Number(scaled);
  high[power + MAX_POWER] = nearest / Number(one);
  low[power + MAX_POWER] = Number(scaled - BigInt(nearest)) / Number(one);
}

/** The double nearest to `10 ** power`, which is exact from 0 to 22. */
export function tenTo(power: number): number {
  return high[power + MAX_POWER]!;
}

/** What `tenTo(power)` lacks. */
export function tenToRest(power: number): number {
  return low[power + MAX_POWER]!;
}

/** Exactly what the rounding of `product = a * b` lost, by splitting each factor into two 26-bit halves. */
export function productError(a: number, b: number, product: number): number {
  const aScaled = a * 134217729;
  const aHigh = aScaled - (aScaled - a);
  const aLow = a - aHigh;
  const bScaled = b * 134217729;
  const bHigh = bScaled - (bScaled - b);
  const bLow = b - bHigh;
  return aHigh * bHigh - product + aHigh * bLow + aLow * bHigh + aLow * bLow;
}
