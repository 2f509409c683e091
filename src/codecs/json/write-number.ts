import { store } from '../../core/cast.js';
import * as ascii from './ascii.js';
import type { Output } from './output.js';
import { POWERS } from './powers.js';
import { storeToken } from './store-token.js';

const { COMMA, DOT, MINUS, PLUS, ZERO } = ascii;
const { MAX_POWER, TEN_TO } = POWERS;

/** Room for any number and a comma. */
const MOST_BYTES = 32;

type NarrowFloat = 'FP32' | 'FP16' | 'BF16';

/** The binary exponents of the least FP32 and the greatest. */
const LEAST_EXPONENT = -149;
const GREATEST_EXPONENT = 127;
/** In units of 2 ** -18. */
const LOG10_OF_2 = 78913;
/** Half of each power of two, from the least exponent on. */
const HALF_STEPS = Float64Array.from({ length: GREATEST_EXPONENT - LEAST_EXPONENT + 2 }, (_, index) => {
  return 2 ** (index + LEAST_EXPONENT - 1);
});

export interface FloatFormat {
  readonly datatype: NarrowFloat;
  readonly fractionBits: number;
  /** The exponent of the least normal number. */
  readonly leastNormal: number;
}

export const FLOAT_FORMATS: Readonly<Record<NarrowFloat, FloatFormat>> = {
  FP32: { datatype: 'FP32', fractionBits: 23, leastNormal: -126 },
  FP16: { datatype: 'FP16', fractionBits: 10, leastNormal: -14 },
  BF16: { datatype: 'BF16', fractionBits: 7, leastNormal: -126 },
};

const double = new Float64Array(1);
const doubleWords = new Int32Array(double.buffer);

/** More than the error of scaling to below 2e8, plus the error of a reader that goes through a double. */
const DOUBT = 1e-6;

/** The four ASCII digits of each number below 10,000, the first one lowest. */
const GROUPS = Int32Array.from({ length: 10_000 }, (_, group) => {
  return 0x30303030 | (group / 1000) | (((group / 100) % 10) << 8) | (((group / 10) % 10) << 16) | ((group % 10) << 24);
});

const endingZeros = (word: number): number => Math.clz32(word ^ 0x30303030) >> 3;

/**
 * Appends values of a narrow float type, with commas between them, each with the fewest digits that read back as that
 * value. Returns the index at which it stopped: `end`, or that of a value which is not finite.
 */
export function writeNarrow(
  output: Output,
  values: Float32Array,
  start: number,
  end: number,
  format: FloatFormat,
): number {
  const { fractionBits, leastNormal } = format;
  let { at, bytes, words } = output;
  let index = start;
  for (; index < end; index++) {
    double[0] = values[index]!;
    const value = Math.abs(values[index]!);
    const top = doubleWords[1]!;
    if ((top & 0x7ff00000) === 0x7ff00000) break;
    if (at > bytes.length - MOST_BYTES) {
      output.at = at;
      bytes = output.reserve(MOST_BYTES);
      words = output.words;
    }
    if (index > start) bytes[at++] = COMMA;
    bytes[at] = MINUS;
    at += top >>> 31;
    if (value === 0) {
      at = writeAscii(bytes, at, '0.0');
      continue;
    }

    // Every decimal between `low` and `high` reads back as the value. They are scaled to lie 1 to 10 apart.
    const exponent = ((top >>> 20) & 0x7ff) - 1023;
    const stepExponent = Math.max(exponent, leastNormal) - fractionBits;
    const places = (0 - (Math.imul(stepExponent, LOG10_OF_2) >> 18)) | 0;
    const scale = TEN_TO[MAX_POWER + places]!;
    const scaled = value * scale;
    const reach = HALF_STEPS[stepExponent - LEAST_EXPONENT]! * scale;
    const narrowBelow = ((top & 0xfffff) | doubleWords[0]!) === 0 && exponent > leastNormal;
    const low = scaled - (narrowBelow ? reach / 2 : reach);
    const high = scaled + reach;

    // So at most one multiple of ten lies between them. That is the shortest, or else the nearest integer is.
    const tens = Math.imul(((high + DOUBT) * 0.1) | 0, 10);
    const nearest = (scaled + 0.5) | 0;
    const shorter = +(tens > low - DOUBT);
    const digits = (nearest + Math.imul(tens - nearest, shorter)) | 0;
    if (digits - low < DOUBT || high - digits < DOUBT) {
      at = writeBySearch(bytes, at, value, digits, format.datatype);
      continue;
    }
    if (places < 2 || places > 12 || value < 1e-5) {
      at = writeDecimal(bytes, at, digits, 0 - places);
      continue;
    }

    // The usual magnitudes get twelve places, four at a time, and then lose the zeros at their end.
    const whole = value | 0;
    let point = at + 1;
    if (whole < 10) bytes[at] = ZERO + whole;
    else point = writeDigits(bytes, at, whole, digitCount(whole));
    bytes[point] = DOT;
    const fraction = (digits - whole * scale) * TEN_TO[MAX_POWER + 12 - places]!;
    const first = ((fraction + 0.5) * 1e-8) | 0;
    const rest = (fraction - first * 1e8) | 0;
    const second = ((rest + 0.5) * 1e-4) | 0;
    const firstWord = GROUPS[first]!;
    const secondWord = GROUPS[second]!;
    const thirdWord = GROUPS[(rest - Math.imul(second, 10_000)) | 0]!;
    words.setInt32(point + 1, firstWord, true);
    words.setInt32(point + 5, secondWord, true);
    words.setInt32(point + 9, thirdWord, true);
    // A word's zeros count only if all four after it do. The first place always stays.
    let zeros = endingZeros(thirdWord);
    zeros += Math.imul(zeros >> 2, endingZeros(secondWord));
    zeros += Math.imul(zeros >> 3, endingZeros(firstWord | 1));
    at = point + 13 - zeros;
  }
  output.at = at;
  return index;
}

/** For a `candidate` on the very edge of the range: tries ever longer decimals against the reader itself. */
function writeBySearch(bytes: Buffer, at: number, value: number, candidate: number, datatype: NarrowFloat): number {
  const slots = datatype === 'FP32' ? new Float32Array(2) : new Uint16Array(2);
  store(slots, 0, datatype, value);
  for (let length = Math.max(String(candidate).replace(/0+$/, '').length, 1); ; length++) {
    const [mantissa, exponent] = value.toExponential(length - 1).split('e') as [string, string];
    const nearest = Number(mantissa.replace('.', ''));
    const power = Number(exponent) - length + 1;
    // Just above a power of two the range is lopsided, so the next decimal up may fit where the nearest does not.
    for (const digits of [nearest, nearest + 1]) {
      const text = `${digits}e${power}`;
      if (!storeToken(slots, 1, datatype, text) || slots[1] !== slots[0]) continue;
      if (datatype !== 'FP32' || Math.fround(Number(text)) === value) return writeDecimal(bytes, at, digits, power);
    }
  }
}

/** Writes `digits * 10 ** power` as JavaScript would lay it out, but always with a point or an exponent. */
function writeDecimal(bytes: Buffer, start: number, padded: number, paddedPower: number): number {
  let digits = padded | 0;
  let power = paddedPower;
  for (; digits % 10 === 0; power++) digits = (digits / 10) | 0;
  const length = digitCount(digits);
  const point = length + power;
  let at = start;
  if (point > 21 || point < -5) {
    at = length > 1 ? writePointed(bytes, at, digits, length, 1) : writeDigits(bytes, at, digits, 1);
    bytes[at++] = 0x65;
    bytes[at++] = point > 0 ? PLUS : MINUS;
    const exponent = Math.abs(point - 1);
    return writeDigits(bytes, at, exponent, digitCount(exponent));
  }
  if (point <= 0) {
    bytes[at++] = ZERO;
    bytes[at++] = DOT;
    return writeDigits(bytes, at, digits, -power);
  }
  if (power < 0) return writePointed(bytes, at, digits, length, point);
  at = writeDigits(bytes, at, digits, length);
  for (let zeros = power; zeros > 0; zeros--) bytes[at++] = ZERO;
  return writeAscii(bytes, at, '.0');
}

function writePointed(bytes: Buffer, at: number, digits: number, length: number, point: number): number {
  const end = writeDigits(bytes, at + 1, digits, length);
  for (let index = at; index < at + point; index++) bytes[index] = bytes[index + 1]!;
  bytes[at + point] = DOT;
  return end;
}

/** Writes an integer below 2 ** 31, with zeros in front up to `length`. */
function writeDigits(bytes: Buffer, at: number, digits: number, length: number): number {
  let rest = digits | 0;
  for (let index = at + length - 1; index >= at; index--) {
    const next = (rest / 10) | 0;
    bytes[index] = ZERO + rest - next * 10;
    rest = next;
  }
  return at + length;
}

function digitCount(digits: number): number {
  if (digits < 1e4) return digits < 100 ? (digits < 10 ? 1 : 2) : digits < 1e3 ? 3 : 4;
  if (digits < 1e6) return digits < 1e5 ? 5 : 6;
  return 7 + Number(digits >= 1e7) + Number(digits >= 1e8) + Number(digits >= 1e9);
}

export function writeInteger(output: Output, value: number | bigint): void {
  const size = Math.abs(Number(value));
  if (size >= 2 ** 31) {
    output.ascii(String(value));
    return;
  }
  if (value < 0) output.byte(MINUS);
  output.at = writeDigits(output.reserve(MOST_BYTES), output.at, size, digitCount(size));
}

/** Writes a finite double so that it reads back as a float. */
export function writeDouble(output: Output, value: number): void {
  // What people type has few digits. Of decimals that short, only one reads back as a given double.
  const size = Math.abs(value);
  const scale = size < 2e3 ? 1e6 : 100;
  const digits = Math.round(size * scale);
  if (digits > 0 && digits < 2 ** 31 && digits / scale === size) {
    const bytes = output.reserve(MOST_BYTES);
    const whole = size | 0;
    bytes[output.at] = MINUS;
    const point = writeDigits(bytes, output.at + Number(value < 0), whole, digitCount(whole));
    bytes[point] = DOT;
    // Eight places, which then lose the zeros at their end as a narrow float's do.
    const fraction = ((digits - whole * scale) * (1e8 / scale)) | 0;
    const firstWord = GROUPS[(fraction / 10_000) | 0]!;
    const secondWord = GROUPS[fraction % 10_000]!;
    output.words.setInt32(point + 1, firstWord, true);
    output.words.setInt32(point + 5, secondWord, true);
    const zeros = endingZeros(secondWord);
    output.at = point + 9 - zeros - Math.imul(zeros >> 2, endingZeros(firstWord | 1));
    return;
  }
  output.ascii(Object.is(value, -0) ? '-0' : String(value));
  if (Number.isInteger(value) && Math.abs(value) < 1e21) output.ascii('.0');
}

function writeAscii(bytes: Buffer, at: number, text: string): number {
  for (let index = 0; index < text.length; index++) bytes[at + index] = text.charCodeAt(index);
  return at + text.length;
}
