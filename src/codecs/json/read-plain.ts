import * as ascii from './ascii.js';
import { DIGIT_WORDS } from './digit-words.js';
import { POWERS } from './powers.js';
import { FLOAT_TOKEN, LONG_TOKEN, type NumberSink } from './read-number.js';

const { CLOSE_LIST, COMMA, DOT, MINUS, OPEN_LIST, SPACE, ZERO } = ascii;
const { bytesBefore, groupValue, nonDigits } = DIGIT_WORDS;
const { MAX_POWER, TEN_TO, TEN_TO_REST } = POWERS;

/** No token is begun this near the end of the text, so no read within one needs a check of its own. */
const MARGIN = 48;
/** A whole part takes another digit only below this, which keeps it an int32 and its token within the margin. */
const WHOLE_LIMIT = 1e6;
const FRACTION_LIMIT = 24;

/** 1e-8 as a sum of two positive parts. The first has 26 bits, so its product with eight digits is exact. */
const UNIT_HIGH = Math.floor(1e-8 * 2 ** 52) / 2 ** 52;
const UNIT_LOW = 1e-8 - UNIT_HIGH + TEN_TO_REST[MAX_POWER - 8]!;
/** Errors relative to the inexact terms and to the whole, each with room to spare. */
const REST_ERROR = 2 ** -49;
const SUM_ERROR = 2 ** -90;

/**
 * The fast lane for what fills large tensors: decimals with no exponent, at most seven whole digits and under 24
 * decimals, with "," or ", " between them. It reports no errors; it just stops before anything else.
 *
 * With a `width` of 0 it reads numbers from `start` on. Otherwise `start` is just inside a list, and it reads whole
 * lists of that many numbers, such as an image's pixels. Returns the end of the last number or list, or 0 if none.
 */
export function readPlain(words: DataView, start: number, sink: NumberSink, width: number): number {
  const { values } = sink;
  // Each `| 0` tells V8 that a variable can live in a register as a plain integer.
  const lastStart = (words.byteLength - MARGIN) | 0;
  const room = values.length | 0;
  let count = sink.count | 0;
  let spelling = sink.spelling | 0;
  let kept = count;
  let end = 0;

  for (let at = start | 0; at <= lastStart && count < room; ) {
    let byte = words.getUint8(at);
    if (byte === SPACE) byte = words.getUint8(++at);
    // Signs are as good as random, so they are handled without a branch.
    const negative = +(byte === MINUS);
    at += negative;
    const first = at;
    let whole = words.getUint8(at) ^ ZERO;
    if (whole > 9) break;
    byte = words.getUint8(++at);
    for (; (byte ^ ZERO) < 10 && whole !== 0 && whole < WHOLE_LIMIT; byte = words.getUint8(++at)) {
      whole = (whole * 10 + (byte ^ ZERO)) | 0;
    }

    let value = whole;
    if (byte === DOT) {
      // Fractions of every length pass the same calls, since V8 would not inline those that early traffic left cold.
      // Fractions of every length make the same calls, since V8 does not inline a call that early traffic left cold.
      const fraction = ++at;
      const upper = words.getInt32(at, true);
      const lower = words.getInt32(at + 4, true);
      // The first eight decimals as an integer; a shorter fraction replaces it below.
      let head = (groupValue(upper) * 10_000 + groupValue(lower)) | 0;
      const long = (nonDigits(upper) | nonDigits(lower)) === 0;
      if (long) at += 8;
      // The digits after the first eight, or all of a shorter fraction.
      let tail = 0;
      let stops = 0;
      for (; ; at += 4) {
        const word = words.getInt32(at, true);
        stops = nonDigits(word);
        // The last group is padded with zeros, so that its weight does not depend on its length.
        tail = tail * 1e4 + groupValue(stops === 0 ? word : word & ~(-1 << (8 * bytesBefore(stops))));
        if (stops !== 0 || at - fraction === FRACTION_LIMIT - 4) break;
      }
      if (long) tail *= TEN_TO[MAX_POWER - 4 - (at - fraction)]!;
      else {
        head = (at === fraction ? tail * 1e4 : tail) | 0;
        tail = 0;
      }
      value = roundedSum(whole, head, tail);
      at += bytesBefore(stops);
      if (stops === 0 || at === fraction || value < 0) break;
      byte = words.getUint8(at);
      if (at - first > 16) spelling |= LONG_TOKEN;
      spelling |= FLOAT_TOKEN;
    }

    // Only what follows a token shows that it was read to its end.
    if (byte !== COMMA && byte !== CLOSE_LIST) break;
    values[count++] = value * (1 - 2 * negative);
    if (width === 0) {
      kept = count;
      end = at;
    }
    at++;
    if (byte === COMMA) continue;

    if (width === 0 || count - kept !== width) break;
    kept = count;
    end = at;
    if (words.getUint8(at++) !== COMMA) break;
    byte = words.getUint8(at++);
    if (byte === SPACE) byte = words.getUint8(at++);
    if (byte !== OPEN_LIST) break;
  }
  sink.count = kept;
  // Bits from tokens that were not kept do no harm, since those tokens are read again into the same list.
  sink.spelling = spelling;
  return end;
}

/**
 * `whole + head * 1e-8 + tail`, correctly rounded, or -1 where that is in doubt. The large terms are added exactly, as
 * `sum + lost`; the small ones are off by a few roundings, so the result stands if both ends of that range agree.
 */
const roundedSum = (whole: number, head: number, tail: number): number => {
  const high = head * UNIT_HIGH;
  const sum = whole + high;
  const lost = high - (sum - whole);
  const small = head * UNIT_LOW + tail;
  const rest = lost + small;
  const doubt = small * REST_ERROR + sum * SUM_ERROR;
  const value = sum + (rest + doubt);
  return value === sum + (rest - doubt) ? value : -1;
};
