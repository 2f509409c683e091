import { DOT, isDigit, MINUS, PLUS, spells, ZERO } from './ascii.js';
import { MAX_POWER, productError, tenTo, tenToRest } from './powers.js';

// What the doubles of a run of tokens cannot tell about their spelling, as bits.
/** Some token has a fraction or an exponent, or is NaN or an infinity. */
export const FLOAT_TOKEN = 1;
/** Some token has so many digits, or so large an exponent, that a whole double does not prove it whole. */
export const LONG_TOKEN = 2;

/** Where numbers are read to. The caller makes room for each. */
export interface NumberSink {
  readonly values: Float64Array;
  count: number;
  spelling: number;
}

const EXACT_INTEGERS = 2 ** 53;
/** Far above the error of the two-double product, and far below the gap between doubles. */
const ERROR_BOUND = 2 ** -90;

/**
 * Appends the correctly rounded value of the token at `start` and returns its end.
 * Where a digit is missing, it returns the complement (`~`) of that position.
 */
export function readNumber(bytes: Buffer, start: number, sink: NumberSink): number {
  let at = start;
  let byte = bytes[at]!;
  const negative = byte === MINUS;
  if (negative) byte = bytes[++at]!;

  // The digits are `head` followed by the `tailLength` digits of `tail`, which stays in 32-bit arithmetic.
  let head = 0;
  let tail = 0;
  let tailLength = 0;
  let power = 0;
  let spelling = 0;
  if (byte === ZERO) {
    byte = bytes[++at]!;
  } else {
    if (!isDigit(byte)) return readWord(bytes, start, at, sink);
    do {
      head = head * 10 + (byte - ZERO);
      byte = bytes[++at]!;
    } while (isDigit(byte));
  }

  if (byte === DOT) {
    spelling = FLOAT_TOKEN;
    byte = bytes[++at]!;
    if (!isDigit(byte)) return ~at;
    do {
      head = head * tenTo(tailLength) + tail;
      tail = 0;
      const from = at;
      do {
        tail = (Math.imul(tail, 10) + byte - ZERO) | 0;
        byte = bytes[++at]!;
      } while (isDigit(byte) && at - from < 9);
      tailLength = at - from;
      power -= tailLength;
    } while (isDigit(byte));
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

  const digits = head * tenTo(tailLength) + tail;
  let value: number;
  if (digits < 1e15 && power <= 0 && power >= -22) {
    // Both operands are exact, so the division is the only rounding.
    value = digits / tenTo(-power);
  } else {
    spelling |= LONG_TOKEN;
    value = scale(head, tail, tailLength, power);
    if (value < 0) value = Math.abs(Number(bytes.toString('latin1', start, at)));
  }
  sink.values[sink.count++] = negative ? -value : value;
  sink.spelling |= spelling;
  return at;
}

/** The digits times `10 ** power`, worked out in pairs of doubles; -1 where that leaves the rounding in doubt. */
function scale(head: number, tail: number, tailLength: number, power: number): number {
  if (head >= EXACT_INTEGERS || power < -MAX_POWER || power > MAX_POWER) return -1;
  const shift = tenTo(tailLength);
  const shifted = head * shift;
  const digits = shifted + tail;
  const digitsRest = tail - (digits - shifted) + productError(head, shift, shifted);

  const factor = tenTo(power);
  const product = digits * factor;
  const rest = productError(digits, factor, product) + (digits * tenToRest(power) + digitsRest * factor);
  const doubt = product * ERROR_BOUND;
  const value = product + (rest + doubt);
  return value === product + (rest - doubt) ? value : -1;
}

function readWord(bytes: Buffer, start: number, at: number, sink: NumberSink): number {
  const word = at === start && spells(bytes, at, 'NaN') ? 'NaN' : 'Infinity';
  if (!spells(bytes, at, word)) return ~at;
  sink.values[sink.count++] = at === start ? Number(word) : -Infinity;
  sink.spelling |= FLOAT_TOKEN;
  return at + word.length;
}
