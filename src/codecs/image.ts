import { Cancellation } from '../core/cancellation.js';
import { store } from '../core/cast.js';
import { Turnstile } from '../core/concurrency.js';
import { allocate, bytesPerElement, isFloat, type NumericData } from '../core/datatype.js';
import { badRequest, GatewayError } from '../core/errors.js';
import { mediaTypeOf } from '../core/message.js';
import type { Context } from '../core/service.js';
import type { InputSpec } from '../core/signature.js';
import { elementCount, formatShape, isBytes, labelOf, sameShape, type Tensor } from '../core/tensor.js';
import { decode, measure } from './image/decode.js';
import { openImageFile, sniffFormat } from './image/file.js';
import { frame, imageLayoutOf, type Layout, shapeOf } from './image/layout.js';
import type { Samples } from './image/resample.js';
import { resample, workingSize } from './image/resample.js';
import type { ImageSettings } from './image/settings.js';

const DEFAULT_MAX_PIXELS = 50_000_000;
/** Each has its header read before any is paid for. */
const MAX_IMAGES = 1024;
/** A decoder's working memory is not the JavaScript heap's, and lasts only as long as one image. */
const decoders = new Turnstile(4);

/** The call for which images are decoded. */
export type Payer = Pick<Context, 'memory' | 'cancellation'>;

export function looksLikeImage({ data, mediaType }: Tensor): boolean {
  if (!isBytes(data) || data.length === 0) return false;
  return mediaTypeOf(mediaType).startsWith('image/') || data.every((element) => sniffFormat(element) !== undefined);
}

/** Decodes N image files into the `[N, ...]` tensor that `spec` describes. It has that batch axis even if `spec` lacks one. */
export async function imageToTensor(
  images: Tensor,
  spec: InputSpec,
  settings: ImageSettings | undefined,
  payer?: Payer,
): Promise<Tensor> {
  const { memory, cancellation = new Cancellation() } = payer ?? {};
  const layout = imageLayoutOf(spec);
  const levels = levelTables(layout, settings, 255);
  const { data: elements, mediaType } = images;
  if (!isBytes(elements) || elements.length === 0) throw badRequest(`${labelOf(images.name)} holds no image`);
  if (elements.length > MAX_IMAGES) throw tooMany(`there are more than ${MAX_IMAGES} images`);
  const maxPixels = settings?.maxPixels ?? DEFAULT_MAX_PIXELS;

  // Where the size is fixed, work for the other thread goes there before this one has loaded a decoder.
  if (layout.width > 0 && layout.height > 0)
    memory?.foresee(tensorBytes([elements.length, ...shapeOf(layout, layout)], layout));

  // Every header is checked before any image is decoded.
  const jobs = [];
  for (const [index, element] of elements.entries()) {
    const file = openImageFile(element, mediaType, elements.length === 1 ? 'the image' : `image ${index}`);
    if (cancellation.reason) throw cancellation.reason;
    const header = await measure(file, maxPixels, settings?.exif !== 'ignore');
    const framing = frame(header, layout, settings);
    jobs.push({ file, framing, header, shape: shapeOf(layout, framing.crop) });
  }
  const one = jobs[0]!.shape;
  const odd = jobs.find((job) => !sameShape(job.shape, one));
  if (odd) {
    throw badRequest(
      `${odd.file.label} gives shape ${formatShape(odd.shape)}, but image 0 gives ${formatShape(one)}; ` +
        'send images of one size, or one at a time',
    );
  }
  const shape = [jobs.length, ...one];
  // A tiny file becomes a full-size tensor, so the body's limit does not bound this.
  memory?.expand(tensorBytes(shape, layout));

  const data = allocate(layout.datatype, elementCount(shape));
  const count = elementCount(one);
  for (const [index, { file, framing, header }] of jobs.entries()) {
    const size = workingSize(header, framing);
    // Resampling is done on this thread.
    memory?.expand(size.width * size.height * 3);
    const decoded = await decoders.run(cancellation, async () => {
      if (cancellation.reason) throw cancellation.reason;
      const working = header.width * header.height * 4;
      // So is reading a BMP.
      if (file.format === 'BMP') memory?.expand(working);
      else memory?.take(working);
      return decode(file, header, size, layout.channels === 4).finally(() =>
        memory?.give(working + size.width * size.height * 3),
      );
    });
    const resampled = resample(decoded, framing, settings?.resample ?? 'bilinear');
    const pixels = layout.channels === 1 ? toGrey(resampled) : resampled;
    const tables = header.kind === 'grey16' ? levelTables(layout, settings, 65_535, pixels) : levels;
    fill(data.subarray(index * count, (index + 1) * count), pixels, layout, tables, settings?.channels === 'bgr');
  }
  return { name: spec.name, datatype: layout.datatype, shape, data };
}

function tensorBytes(shape: readonly number[], { datatype }: Layout): number {
  return elementCount(shape) * Math.max(4, bytesPerElement(datatype));
}

function tooMany(problem: string): GatewayError {
  return new GatewayError('too_large', `${problem}; send fewer or smaller images`);
}

/** For each channel, the stored value of each level up to `white`; or only up to the brightest of these `pixels`. */
function levelTables(
  { datatype, channels }: Layout,
  settings: ImageSettings | undefined,
  white: number,
  pixels?: Samples,
): NumericData[] {
  let brightest = pixels ? 0 : white;
  for (const level of pixels ?? []) brightest = Math.max(brightest, level);
  const { scale = isFloat(datatype) ? 1 / white : 1, mean = [0], std = [1] } = settings ?? {};
  const misconfigured = (problem: string) =>
    new GatewayError(
      'unsupported_media',
      `the model cannot take images until its \`image\` settings are mended: ${problem}`,
    );
  if ([mean, std].some(({ length }) => length !== 1 && length !== channels)) {
    throw misconfigured(`it has ${channels} channels, so mean and std each need one number or ${channels}`);
  }
  return Array.from({ length: channels }, (_, channel) => {
    const table = allocate(datatype, brightest + 1);
    for (let level = brightest; level >= 0; level--) {
      const value = (level * scale - (mean[channel] ?? mean[0]!)) / (std[channel] ?? std[0]!);
      if (!Number.isFinite(value) || !store(table, level, datatype, value)) {
        if (pixels)
          throw badRequest(
            `the image has 16 bits, and its level ${level} is not a valid ${datatype}; send one of 8 bits`,
          );
        throw misconfigured(`scale, mean and std turn ${level} into ${value}, which is not a valid ${datatype}`);
      }
    }
    return table;
  });
}

/** BT.601 luma, as in Pillow and OpenCV. sharp's own grey is a different one. */
function toGrey(rgb: Samples): Samples {
  const grey = new Uint16Array(rgb.length / 3);
  for (let at = 0; at < grey.length; at++) {
    grey[at] = Math.round(0.299 * rgb[at * 3]! + 0.587 * rgb[at * 3 + 1]! + 0.114 * rgb[at * 3 + 2]!);
  }
  return grey;
}

function fill(
  target: NumericData,
  pixels: Samples,
  { channels, channelAxis }: Layout,
  levels: NumericData[],
  isBgr: boolean,
): void {
  const area = pixels.length / channels;
  const [channelStep, pixelStep] = channelAxis === 'first' ? [area, 1] : [1, channels];
  for (const [channel, table] of levels.entries()) {
    const source = isBgr && channels >= 3 && channel < 3 ? 2 - channel : channel;
    for (let at = 0; at < area; at++) {
      target[channel * channelStep + at * pixelStep] = table[pixels[at * channels + source]!]!;
    }
  }
}
