import { badRequest, GatewayError } from '../../core/errors.js';
import type { ImageFile } from './file.js';
import type { Size } from './layout.js';
import type { Pixels } from './resample.js';

// Uncompressed Windows bitmaps, which sharp does not read.

const FILE_HEADER = 14;
const PLAIN = 0;
const MASKED = 3;

export function sizeOfBmp({ bytes, label }: ImageFile): Size {
  if (bytes.length < 54) throw badRequest(`${label} is a BMP file that is cut short`);
  return { width: bytes.readInt32LE(18), height: Math.abs(bytes.readInt32LE(22)) };
}

/** As RGB. */
export function readBmp(file: ImageFile): Pixels {
  const { bytes, label } = file;
  const { width, height } = sizeOfBmp(file);
  const [start, headerSize, depth, packing] = [
    bytes.readUInt32LE(10),
    bytes.readUInt32LE(14),
    bytes.readUInt16LE(28),
    bytes.readUInt32LE(30),
  ];
  const hasUsualMasks =
    packing === MASKED && depth === 32 && bytes.toString('hex', 54, 66) === '0000ff0000ff0000ff000000';
  if (!hasUsualMasks && (packing !== PLAIN || ![1, 4, 8, 24, 32].includes(depth))) {
    throw new GatewayError('unsupported_media', `${label} is a compressed or 16-bit BMP file; save it as PNG`);
  }
  const stride = 4 * Math.ceil((width * depth) / 32);
  if (width < 1 || height < 1 || start + stride * height > bytes.length)
    throw badRequest(`${label} is a BMP file that is cut short or damaged`);

  const isTopDown = bytes.readInt32LE(22) < 0;
  const data = new Uint8Array(width * height * 3);
  for (let y = 0, to = 0; y < height; y++) {
    const line = start + stride * (isTopDown ? y : height - 1 - y);
    for (let bit = 0; bit < width * depth; bit += depth) {
      let at = line + (bit >> 3);
      // Few colours are an index into the palette that follows the headers.
      if (depth <= 8)
        at = FILE_HEADER + headerSize + 4 * ((bytes[at]! >> (8 - depth - (bit & 7))) & ((1 << depth) - 1));
      for (let channel = 2; channel >= 0; channel--) data[to++] = bytes[at + channel] ?? 0;
    }
  }
  return { data, width, height, channels: 3 };
}
