import type { NumericDatatype } from '../../core/datatype.js';
import { attempt, GatewayError } from '../../core/errors.js';
import type { InputSpec } from '../../core/signature.js';
import { formatShape, labelOf } from '../../core/tensor.js';
import type { ImageSettings } from './settings.js';

export interface Size {
  readonly width: number;
  readonly height: number;
}

/** How a model takes one image. A size of -1 is any size. */
export interface Layout extends Size {
  readonly datatype: NumericDatatype;
  readonly channels: number;
  readonly channelAxis: 'first' | 'last' | 'none';
}

/** Scale the whole image to `scaled`, then keep `crop`. Where that reaches past the image, it is black. */
export interface Framing {
  readonly scaled: Size;
  readonly crop: Size & { readonly left: number; readonly top: number };
}

const CHANNEL_COUNTS = [1, 3, 4];

export function imageLayoutOf({ name, datatype = 'FP32', shape: declared }: InputSpec): Layout {
  // A graph that fixes nothing is taken for PyTorch's.
  const shape =
    declared?.length === 4 && declared.slice(1).every((size) => size === -1) ? declared.with(1, 3) : declared;
  if (datatype !== 'BYTES' && datatype !== 'BOOL' && (shape?.length === 3 || shape?.length === 4)) {
    const [a, b, c] = shape.slice(-3) as [number, number, number];
    if (CHANNEL_COUNTS.includes(a) && (a === 3 || c !== 3)) {
      return { datatype, channels: a, channelAxis: 'first', height: b, width: c };
    }
    if (CHANNEL_COUNTS.includes(c)) return { datatype, channels: c, channelAxis: 'last', height: a, width: b };
    if (shape.length === 3 && a === -1 && b > 4 && c > 4) {
      return { datatype, channels: 1, channelAxis: 'none', height: b, width: c };
    }
  }
  throw new GatewayError(
    'unsupported_media',
    `the model takes ${labelOf(name)} as ${datatype} of ${shape ? `shape ${formatShape(shape)}` : 'unknown shape'}, ` +
      'which is not an image: that needs [N,C,H,W] or [N,H,W,C] with 1, 3 or 4 channels',
  );
}

export function shapeOf({ channels, channelAxis }: Layout, { width, height }: Size): number[] {
  if (channelAxis === 'none') return [height, width];
  return channelAxis === 'first' ? [channels, height, width] : [height, width, channels];
}

/** Sizes and offsets round as in torchvision's Resize and CenterCrop, so that a moved model sees the same pixels. */
export function frame(image: Size, layout: Layout, settings: ImageSettings | undefined): Framing {
  const { resize, crop, size: [ownHeight = crop, ownWidth = crop] = [] } = settings ?? {};
  const side = resize ?? (layout.width < 0 || layout.height < 0 ? crop : undefined);
  const fit = settings?.fit ?? (side === undefined ? 'stretch' : 'crop');
  const resized = side === undefined ? image : scale(image, side, Math.min(image.width, image.height));
  const width = layout.width < 0 ? (ownWidth ?? resized.width) : layout.width;
  const height = layout.height < 0 ? (ownHeight ?? resized.height) : layout.height;

  let scaled = { width, height };
  const isWider = image.width * height > image.height * width;
  if (fit === 'letterbox') {
    const fitted = (length: number, to: number, from: number) => Math.max(1, Math.round((length * to) / from));
    scaled = isWider
      ? { width, height: fitted(image.height, width, image.width) }
      : { width: fitted(image.width, height, image.height), height };
  } else if (fit === 'crop') {
    scaled =
      side !== undefined ? resized : isWider ? scale(image, height, image.height) : scale(image, width, image.width);
    if (scaled.width < width) scaled = scale(scaled, width, scaled.width);
    if (scaled.height < height) scaled = scale(scaled, height, scaled.height);
  }
  const offset = (margin: number) =>
    settings?.centre === 'transformers' ? Math.floor(margin / 2) : margin < 0 ? -half(-margin) : half(margin);
  return { scaled, crop: { width, height, left: offset(scaled.width - width), top: offset(scaled.height - height) } };
}

function scale({ width, height }: Size, to: number, from: number): Size {
  return { width: Math.floor((width * to) / from), height: Math.floor((height * to) / from) };
}

/** Rounds a tie to the even number, as Python does. */
function half(margin: number): number {
  const down = Math.floor(margin / 2);
  return margin % 2 === 1 && down % 2 === 1 ? down + 1 : down;
}

export function takesPixels(spec: InputSpec): boolean {
  return attempt(() => imageLayoutOf(spec)) !== undefined;
}
