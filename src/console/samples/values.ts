const WORDS = 'good bad film service slow great never again the food was price love broken fine today'.split(' ');

/** The names of a tokenizer's masks and segment ids, which take very few values. */
export const SIDE_INPUT = /mask|token_type|segment_ids/i;

/** A number from 0 up to 1 that depends on its arguments alone, with no pattern from one to the next. */
export function scatter(variant: number, position: number): number {
  let bits = Math.imul(variant, 0x9e3779b1) + Math.imul(position + 1, 0x7feb352d);
  for (const multiplier of [0x846ca68b, 0x2c1b3c6d]) bits = Math.imul(bits ^ (bits >>> 15), multiplier);
  return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
}

/** Two to six words, picked by a number from 0 up to 1. */
export function sampleText(draw: number): string {
  const seed = Math.floor(draw * 2 ** 31);
  const word = (_: unknown, at: number) => WORDS[Math.floor(scatter(seed, at) * WORDS.length)];
  return Array.from({ length: 2 + (seed % 5) }, word).join(' ');
}
