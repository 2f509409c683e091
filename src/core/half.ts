export type HalfDatatype = 'FP16' | 'BF16';

const FORMATS = {
  FP16: { fractionBits: 10, bias: 15, infinity: 0x7c00 },
  BF16: { fractionBits: 7, bias: 127, infinity: 0x7f80 },
} as const;

const scratch = new DataView(new ArrayBuffer(8));

/** The nearest 16-bit pattern, ties to even. It rounds once, straight from the double. */
export function toHalf(value: number, datatype: HalfDatatype): number {
  const { fractionBits, bias, infinity } = FORMATS[datatype];
  if (Number.isNaN(value)) return infinity | (1 << (fractionBits - 1));
  scratch.setFloat64(0, value);
  const top = scratch.getUint16(0);
  const sign = top & 0x8000;
  const exponent = Math.max(((top & 0x7fff) >> 4) - 1023, 1 - bias);
  if (exponent > bias) return sign | infinity;
  const scaled = Math.abs(value) * 2 ** (fractionBits - exponent);
  let fraction = Math.round(scaled);
  if (fraction - scaled === 0.5 && fraction % 2 === 1) fraction--;
  // Adding lets the leading bit, and any carry out of the fraction, flow into the exponent field.
  return sign | (((exponent + bias - 1) << fractionBits) + fraction);
}

export function fromHalf(bits: number, datatype: HalfDatatype): number {
  const { fractionBits, bias, infinity } = FORMATS[datatype];
  const sign = bits & 0x8000 ? -1 : 1;
  const fraction = bits & ((1 << fractionBits) - 1);
  if ((bits & infinity) === infinity) return fraction === 0 ? sign * Infinity : Number.NaN;
  const field = (bits & infinity) >> fractionBits;
  const significand = field === 0 ? fraction : fraction + (1 << fractionBits);
  return sign * significand * 2 ** (Math.max(field, 1) - bias - fractionBits);
}
