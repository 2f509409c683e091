// A word is four bytes of text as one int32, the first byte lowest.

/** Zero if a word is all digits; otherwise its lowest set bit lies in the first byte that is none. */
const nonDigits = (word: number): number => (((word & 0x0f0f0f0f) + 0x06060606) | (word ^ 0x30303030)) & 0xf0f0f0f0;

/** The number of whole bytes below the lowest set bit. */
const bytesBefore = (bits: number): number => (31 - Math.clz32(bits & (0 - bits))) >> 3;

/** The number that a word's four digits spell: one multiplication joins them in pairs, and another joins the pairs. */
const groupValue = (word: number): number => {
  const pairs = (Math.imul(word & 0x0f0f0f0f, 0x0a01) >>> 8) & 0x00ff00ff;
  return Math.imul(pairs, 0x00640001) >>> 16;
};

/** Users destructure this, because V8 inlines a module's own constants without a check, but not its imports. */
export const DIGIT_WORDS = { nonDigits, bytesBefore, groupValue } as const;
