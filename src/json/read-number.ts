import * as ascii from './ascii.js';
import { POWERS } from './powers.js';

const { DOT, MINUS, PLUS, ZERO, spells } = ascii;
const { MAX_POWER, TEN_TO, TEN_TO_REST } = POWERS;

// What the doubles of a run of tokens cannot tell about their spelling, as bits.
/** Some token has a fraction or an exponent, or is NaN or an infinity. */
export const FLOAT_TOKEN = 1;
/** Some token has so many digits, or so large an exponent, that a whole double does not prove it whole. */
export const LONG_TOKEN = 2;

/** Where numbers are read to. The caller makes room for each. */
export interface NumberSink {
  readonly values: Float64Array;
  /** A view of the text, where that is long enough to repay making one. */
  readonly words: DataView | undefined;
  count: number;
  spelling: number;
}

const EXACT_INTEGERS = 2 ** 53;
const SPLITTER = 2 ** 27 + 1;
/** Far above the error of the two-double product, and far below the gap between doubles. */
const ERROR_BOUND = 2 ** -90;

/**
 * Appends the correctly rounded value of the token at `start` and returns its end.
 * Where a digit is missing, it returns the complement (`~`) of that position.
 */
export function readNumber(bytes: Buffer, start: number, sink: NumberSink): number {
  // Signs are as good as random, so they are handled without a branch.
  const negative = +(bytes[start] === MINUS);
  const first = start + negative;
  let at = first;
  let byte = bytes[at]!;
  if (!isDigit(byte)) return readWord(bytes, start, at, sink);

  // The digits are those of `head` followed by the `tailLength` digits of `tail`, so that each part stays exact.
  let head = byte - ZERO;
  let tail = 0;
  let tailLength = 0;
  let power = 0;
  let spelling = 0;
  for (byte = bytes[++at]!; isDigit(byte) && head !== 0; byte = bytes[++at]!) head = head * 10 + (byte - ZERO);

  if (byte === DOT) {
    spelling = FLOAT_TOKEN;
    const fraction = ++at;
    const { words } = sink;
    const lastWord = bytes.length - 4;
    let length: number;
    do {
      const word = words !== undefined && at <= lastWord ? words.getInt32(at, true) : wordAt(bytes, at);
      length = leadingDigits(word);
      if (length === 0) break;
      const group = groupValue(word << (32 - 8 * length));
      if (at - first <= 12) {
        head = head * TEN_TO[MAX_POWER + length]! + group;
      } else {
        tail = tail * TEN_TO[MAX_POWER + length]! + group;
        tailLength += length;
      }
      at += length;
    } while (length === 4);
    if (at === fraction) return ~at;
    power = fraction - at;
    byte = bytes[at]!;
  }

  if ((byte | 0x20) === 0x65) {
    spelling = FLOAT_TOKEN;
    const sign = bytes[++at]!;
    if (sign === MINUS || sign === PLUS) at++;
    if (!isDigit(bytes[at]!)) return ~at;
    let exponent = 0;
    for (; isDigit(bytes[at]!); at++) exponent = exponent * 10 + (bytes[at]! - ZERO);
    power += sign === MINUS ? -exponent : exponent;
  }

  let value: number;
  const digits = tailLength <= 15 ? head * TEN_TO[MAX_POWER + tailLength]! + tail : Infinity;
  if (digits < 1e15 && power <= 0 && power >= -22) {
    // Both operands are exact, so the division is the only rounding.
    value = digits / TEN_TO[MAX_POWER - power]!;
  } else {
    spelling |= LONG_TOKEN;
    value = scale(head, tail, tailLength, power);
    if (value < 0) value = Number(bytes.toString('latin1', first, at));
  }
  sink.values[sink.count++] = value * (1 - 2 * negative);
  sink.spelling |= spelling;
  return at;
}

const isDigit = (byte: number): boolean => byte >= ZERO && byte <= ZERO + 9;

/** Four bytes, the first one lowest, with zeros past the end. */
function wordAt(bytes: Buffer, at: number): number {
  let word = 0;
  for (let from = Math.min(at + 3, bytes.length - 1); from >= at; from--) word = (word << 8) | bytes[from]!;
  return word;
}

/** How many of a word's bytes are digits before the first that is not. */
const leadingDigits = (word: number): number => {
  const others = ((word + 0x46464646) | (word - 0x30303030)) & 0x80808080;
  return (32 - Math.clz32(~others & (others - 1))) >> 3;
};

/** The number that a word's four digits spell: one multiplication joins them in pairs, and another joins the pairs. */
const groupValue = (word: number): number => {
  const pairs = (Math.imul(word & 0x0f0f0f0f, 0x0a01) >>> 8) & 0x00ff00ff;
  return Math.imul(pairs, 0x00640001) >>> 16;
};

/** The digits times `10 ** power`, worked out in pairs of doubles; -1 where that leaves the rounding in doubt. */
const scale = (head: number, tail: number, tailLength: number, power: number): number => {
  if (head >= EXACT_INTEGERS || tailLength > 15 || power < -MAX_POWER || power > MAX_POWER) return -1;
  const shift = TEN_TO[MAX_POWER + tailLength]!;
  const shifted = head * shift;
  const digits = shifted + tail;
  const digitsRest = tail - (digits - shifted) + productError(head, shift, shifted);

  const factor = TEN_TO[MAX_POWER + power]!;
  const product = digits * factor;
  const rest = productError(digits, factor, product) + (digits * TEN_TO_REST[MAX_POWER + power]! + digitsRest * factor);
  const doubt = product * ERROR_BOUND;
  const value = product + (rest + doubt);
  return value === product + (rest - doubt) ? value : -1;
};

/** Exactly what the rounding of `product = a * b` lost, found by splitting each factor into two 26-bit halves. */
const productError = (a: number, b: number, product: number): number => {
  const aHigh = a * SPLITTER - (a * SPLITTER - a);
  const bHigh = b * SPLITTER - (b * SPLITTER - b);
  const aLow = a - aHigh;
  const bLow = b - bHigh;
  return aHigh * bHigh - product + aHigh * bLow + aLow * bHigh + aLow * bLow;
};

function readWord(bytes: Buffer, start: number, at: number, sink: NumberSink): number {
  const word = at === start && spells(bytes, at, 'NaN') ? 'NaN' : 'Infinity';
  if (!spells(bytes, at, word)) return ~at;
  sink.values[sink.count++] = at === start ? Number(word) : -Infinity;
  sink.spelling |= FLOAT_TOKEN;
  return at + word.length;
}
