import { store } from '../../core/cast.js';
import { isFloat, type NumericData, type NumericDatatype } from '../../core/datatype.js';
import { type HalfDatatype, toHalf } from '../../core/half.js';

const DECIMAL = /^[+-]?(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/;
const INTEGER = /^-?\d{1,20}$/;
const NON_FINITE = /^(?:NaN|[+-]?Infinity)$/;

/** Multiplying by these moves a double by a step or two, which is nothing to a narrower float except at a tie. */
const OUTWARD = 1 + 2 ** -52;
const INWARD = 1 - 2 ** -52;

/**
 * Stores a decimal token and says whether it fitted: exactly for an integer type, rounded once and without overflow
 * for a float type. Besides JSON's spellings it takes `+1`, `.5`, `5.` and `007`; any other text does not fit.
 */
export function storeToken(data: NumericData, index: number, datatype: NumericDatatype, text: string): boolean {
  if (INTEGER.test(text) && !isFloat(datatype)) return store(data, index, datatype, BigInt(text));
  const value = Number(text);
  if (!Number.isFinite(value)) return NON_FINITE.test(text) && store(data, index, datatype, value);
  if (!DECIMAL.test(text)) return false;
  if (provesExact(value, text.length)) return store(data, index, datatype, value);
  if (!isFloat(datatype)) {
    const { digits, power } = decimalOf(text);
    if (power < 0 || digits.length + power > 20) return false;
    return store(data, index, datatype, BigInt(`${value < 0 ? '-' : ''}0${digits}${'0'.repeat(power)}`));
  }
  const settled = datatype !== 'FP64' && isNearTie(value, datatype) ? leanToToken(value, text) : value;
  return store(data, index, datatype, settled);
}

/** Whether a token's double and length alone show them equal: two decimals of at most 15 digits never share a double. */
export function provesExact(value: number, tokenLength: number): boolean {
  // It takes six characters to underflow, as in `1e-999`.
  if (value === 0) return tokenLength < 6;
  const size = Math.abs(value);
  return tokenLength <= 15 && size < 1e15 && Number.isInteger(size < 1e5 ? value * 1024 : value);
}

/** Whether a double is so close to halfway between two narrower floats that its own rounding could pick the side. */
export function isNearTie(value: number, datatype: 'FP32' | HalfDatatype): boolean {
  if (datatype === 'FP32') return Math.fround(value * OUTWARD) !== Math.fround(value * INWARD);
  return toHalf(value * OUTWARD, datatype) !== toHalf(value * INWARD, datatype);
}

/** Moves a tie off the fence, to the side where its token lies. */
function leanToToken(value: number, text: string): number {
  // A tie has at most 25 significant bits. A neighbour of one has more, and is on its token's side already.
  const split = value * (2 ** 28 + 1);
  if (split - (split - value) !== value) return value;
  const order = compare(decimalOf(text), exactDecimalOf(Math.abs(value)));
  if (order === 0) return value;
  return value * (order > 0 ? OUTWARD : INWARD);
}

/** The magnitude `digits * 10 ** power`, with no zeros at either end of the digits. */
interface Decimal {
  readonly digits: string;
  readonly power: number;
}

function decimalOf(text: string): Decimal {
  const [, whole = '', fraction = '', exponent = '0'] = DECIMAL.exec(text)!;
  const all = whole + fraction;
  const start = all.search(/[1-9]/);
  if (start < 0) return { digits: '', power: 0 };
  let end = all.length;
  while (all[end - 1] === '0') end--;
  return { digits: all.slice(start, end), power: Number(exponent) + whole.length - end };
}

function exactDecimalOf(value: number): Decimal {
  let whole = value;
  let halvings = 0;
  for (; !Number.isInteger(whole); halvings++) whole *= 2;
  return decimalOf(`${BigInt(whole) * 5n ** BigInt(halvings)}e-${halvings}`);
}

/** Orders two decimals that are not zero. */
function compare(a: Decimal, b: Decimal): number {
  const magnitudes = a.digits.length + a.power - (b.digits.length + b.power);
  return magnitudes || Number(a.digits > b.digits) - Number(a.digits < b.digits);
}
