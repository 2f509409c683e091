import * as ascii from './ascii.js';
import { DIGIT_WORDS } from './digit-words.js';
import { POWERS } from './powers.js';

const { COMMA, DOT, MINUS, PLUS, SPACE, ZERO, spells } = ascii;
const { bytesBefore, groupValue, nonDigits } = DIGIT_WORDS;
const { MAX_POWER, TEN_TO, TEN_TO_REST } = POWERS;

// What the doubles of a run of tokens cannot tell about their spelling, as bits.
/** Some token has a fraction or an exponent, or is NaN or an infinity. */
export const FLOAT_TOKEN = 1;
/** Some token has so many digits, or so large an exponent, that a whole double does not prove it whole. */
export const LONG_TOKEN = 2;
/** Some token is NaN or lies beyond the safe integers. Without this bit, no pass need look for either. */
export const HUGE_TOKEN = 4;

/** Where numbers are read to. */
export interface NumberSink {
  readonly values: Float64Array;
  /** A view of the text, where that is long enough to repay making one. */
  readonly words: DataView | undefined;
  count: number;
  spelling: number;
}

const EXACT_INTEGERS = 2 ** 53;
const SPLITTER = 2 ** 27 + 1;
/** Errors relative to the whole and to the tail's share of it, each with room to spare. */
const PRODUCT_ERROR = 2 ** -90;
const TAIL_ERROR = 2 ** -50;

/**
 * Appends the correctly rounded value of the token at `start`, and of any that plainly follow it in a list, until the
 * sink's count reaches `limit`. Returns the end of the last; where a digit is missing, the complement (`~`) of that
 * position. It is one long loop to spare a call per number.
 */
export function readNumbers(bytes: Buffer, start: number, sink: NumberSink, limit: number): number {
  const { values, words } = sink;
  const lastWord = words === undefined ? -1 : (bytes.length - 4) | 0;
  // Each `| 0` tells V8 that a variable can live in a register as a plain integer.
  let count = sink.count | 0;
  let spelling = sink.spelling | 0;
  let at = start | 0;
  // Signs are as good as random, so they are handled without a branch.
  let negative = +(bytes[at] === MINUS);
  let byte = bytes[at + negative]!;
  if (!isDigit(byte)) return readWord(bytes, start, at + negative, sink);

  for (let first = at + negative; ; ) {
    // The digits are those of `head` followed by the `tailLength` digits of `tail`, so that each part stays exact.
    let head = byte - ZERO;
    let tail = 0;
    let tailLength = 0;
    let power = 0;
    at = first + 1;
    for (byte = bytes[at]!; isDigit(byte) && head !== 0; byte = bytes[++at]!) head = head * 10 + (byte - ZERO);

    if (byte === DOT) {
      spelling |= FLOAT_TOKEN;
      const fraction = ++at;
      let word = at <= lastWord ? words!.getInt32(at, true) : wordAt(bytes, at) | 0;
      while (nonDigits(word) === 0) {
        if (at - first <= 12) {
          head = head * 1e4 + groupValue(word);
        } else {
          tail = tail * 1e4 + groupValue(word);
          tailLength += 4;
        }
        at += 4;
        word = at <= lastWord ? words!.getInt32(at, true) : wordAt(bytes, at) | 0;
      }
      const length = bytesBefore(nonDigits(word));
      tail = tail * TEN_TO[MAX_POWER + length]! + groupValue((word << 8) << (24 - 8 * length));
      tailLength += length;
      at += length;
      if (at === fraction) return ~at;
      power = fraction - at;
      byte = (word >> (8 * length)) & 0xff;
    }

    if ((byte | 0x20) === 0x65) {
      spelling |= FLOAT_TOKEN;
      const sign = bytes[++at]!;
      if (sign === MINUS || sign === PLUS) at++;
      if (!isDigit(bytes[at]!)) return ~at;
      let exponent = 0;
      for (byte = bytes[at]!; isDigit(byte); byte = bytes[++at]!) exponent = exponent * 10 + (byte - ZERO);
      power += sign === MINUS ? -exponent : exponent;
    }

    let value = 0;
    const digits = tailLength <= 15 ? head * TEN_TO[MAX_POWER + tailLength]! + tail : 1e15;
    if (digits < 1e15 && power <= 0 && power >= -22) {
      // Both operands are exact, so the division is the only rounding.
      value = digits / TEN_TO[MAX_POWER - power]!;
    } else {
      spelling |= LONG_TOKEN;
      value = scale(head, tail, tailLength, power);
      if (value < 0) value = Math.abs(Number(bytes.toString('latin1', first, at)));
      if (value >= EXACT_INTEGERS) spelling |= HUGE_TOKEN;
    }
    values[count++] = value * (1 - 2 * negative);

    if (byte !== COMMA || count >= limit) break;
    first = bytes[at + 1] === SPACE ? at + 2 : at + 1;
    negative = +(bytes[first] === MINUS);
    first += negative;
    byte = bytes[first]!;
    if (!isDigit(byte)) break;
  }
  sink.count = count;
  sink.spelling = spelling;
  return at;
}

// The helpers are constants, not declarations, so that V8 inlines them without checking that they were not replaced.
const isDigit = (byte: number): boolean => (byte ^ ZERO) < 10;

/** Four bytes, the first one lowest, with zeros past the end. */
function wordAt(bytes: Buffer, at: number): number {
  let word = 0;
  for (let from = Math.min(at + 3, bytes.length - 1); from >= at; from--) word = (word << 8) | bytes[from]!;
  return word;
}

/** The digits times `10 ** power`, worked out in pairs of doubles; -1 where that leaves the rounding in doubt. */
const scale = (head: number, tail: number, tailLength: number, power: number): number => {
  if (head >= EXACT_INTEGERS || tailLength > 15 || power < -MAX_POWER || power + tailLength > MAX_POWER) return -1;
  const headIndex = MAX_POWER + power + tailLength;
  const factor = TEN_TO[headIndex]!;
  const product = head * factor;
  const tailShare = tail * TEN_TO[MAX_POWER + power]!;
  const rest = productError(head, factor, product) + (head * TEN_TO_REST[headIndex]! + tailShare);
  const doubt = product * PRODUCT_ERROR + tailShare * TAIL_ERROR;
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
  sink.spelling |= FLOAT_TOKEN | HUGE_TOKEN;
  return at + word.length;
}
