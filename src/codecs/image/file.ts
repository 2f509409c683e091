import { GatewayError, quote } from '../../core/errors.js';
import { mediaTypeOf } from '../../core/message.js';

export interface ImageFile {
  readonly format: string;
  readonly bytes: Buffer;
  /** Its name in error messages. */
  readonly label: string;
}

/** Nothing else reaches the decoder, which would also render SVG. */
const MAGIC: Readonly<Record<string, RegExp>> = {
  JPEG: /^ffd8ff/,
  PNG: /^89504e470d0a1a0a/,
  GIF: /^474946383[79]61/,
  WebP: /^52494646.{8}57454250/,
  TIFF: /^(49492a00|4d4d002a)/,
  BMP: /^424d.{24}(28|34|38|6c|7c)000000/,
  AVIF: /^.{8}66747970617669(66|73)/,
};
const FORMATS = Object.keys(MAGIC);
const DATA_URL = /^data:image\/[\w.+-]+;base64,/i;

function formatOf(bytes: Buffer): string | undefined {
  const start = bytes.toString('hex', 0, 18);
  return FORMATS.find((format) => MAGIC[format]!.test(start));
}

function fromBase64(text: Buffer): Buffer {
  return Buffer.from(text.toString('latin1').replace(DATA_URL, ''), 'base64');
}

/** By its first bytes, which may be spelled in base64. */
export function sniffFormat(element: Buffer): string | undefined {
  return formatOf(element) ?? formatOf(fromBase64(element.subarray(0, 64)));
}

export function openImageFile(element: Buffer, mediaType: string | undefined, label: string): ImageFile {
  const type = mediaTypeOf(mediaType);
  const format = sniffFormat(element);
  if (!format) {
    const sentAs = type.startsWith('image/') ? `was sent as ${quote(type)}, but ` : '';
    throw new GatewayError(
      'unsupported_media',
      `${label} ${sentAs}is not a file of these formats: ${FORMATS.join(', ')}`,
    );
  }
  const claimed = FORMATS.find((name) => type.replace('jpg', 'jpeg') === `image/${name.toLowerCase()}`);
  if (claimed && claimed !== format) {
    throw new GatewayError(
      'unsupported_media',
      `${label} was sent as ${type}, but is a ${format} file; send it as image/${format.toLowerCase()}`,
    );
  }
  return { format, bytes: formatOf(element) ? element : fromBase64(element), label };
}
