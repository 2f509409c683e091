import type { Sharp } from 'sharp';
import { badRequest, GatewayError, messageOf } from '../../core/errors.js';
import { numericFromBytes } from '../../core/raw.js';
import { readBmp, sizeOfBmp } from './bmp.js';
import type { ImageFile } from './file.js';
import type { Size } from './layout.js';
import type { Pixels } from './resample.js';

export interface Header extends Size {
  readonly hasAlpha: boolean;
  /** Sixteen bits of grey are kept. As in Pillow, sixteen bits of colour become eight. */
  readonly kind: 'rgb' | 'cmyk' | 'grey16';
  readonly autoOrient: boolean;
}

/** Loaded on first use, since most gateways never see an image. */
async function loadSharp() {
  return (await import('sharp')).default;
}

async function fromPixels({ data, width, height, channels }: Pixels): Promise<Sharp> {
  return (await loadSharp())(data, { raw: { width, height, channels: channels as 3 }, limitInputPixels: false });
}

async function open({ bytes }: ImageFile, autoOrient: boolean): Promise<Sharp> {
  // Models are trained on the stored values, so a colour profile is not applied. `measure` holds the pixel limit.
  return (await loadSharp())(bytes, { failOn: 'error', ignoreIcc: true, autoOrient, limitInputPixels: false });
}

function damaged({ label, format }: ImageFile): (error: unknown) => never {
  return (error) => {
    throw badRequest(
      `${label} is a ${format} file that is cut short or damaged (${messageOf(error).split('\n')[0]!.trim()})`,
    );
  };
}

/** Reads only the header. With `autoOrient`, the size is that of the upright image. */
export async function measure(file: ImageFile, maxPixels: number, autoOrient: boolean): Promise<Header> {
  const found =
    file.format === 'BMP' ? undefined : await (await open(file, autoOrient)).metadata().catch(damaged(file));
  const { width, height } = found ? (autoOrient ? found.autoOrient : found) : sizeOfBmp(file);
  if (width * height > maxPixels) {
    throw new GatewayError('too_large', `${file.label} is ${width}x${height} pixels; the limit is ${maxPixels} pixels`);
  }
  const kind = found?.space === 'cmyk' || found?.space === 'grey16' ? found.space : 'rgb';
  return { width, height, hasAlpha: found?.hasAlpha ?? false, kind, autoOrient };
}

/** RGB or RGBA, shrunk to `size`. The work runs on libuv's thread pool. */
export async function decode(file: ImageFile, header: Header, size: Size, withAlpha: boolean): Promise<Pixels> {
  let image = await (file.format === 'BMP' ? fromPixels(readBmp(file)) : open(file, header.autoOrient));
  const shrunk = { ...size, fit: 'fill', fastShrinkOnLoad: false } as const;
  if (header.kind === 'grey16') {
    image = (withAlpha ? image.ensureAlpha() : image.removeAlpha()).resize(shrunk);
    return toPixels(image, file, 'rgb16');
  }
  if (header.kind === 'cmyk') {
    image = await fromPixels(
      inkToLight(await toPixels(image.pipelineColourspace('cmyk').resize(shrunk), file, 'cmyk')),
    );
  } else if (header.hasAlpha && !withAlpha) {
    // In a pass of its own, as resizing with alpha would blacken the colour under transparent pixels.
    image = await fromPixels(await toPixels(image.removeAlpha(), file, 'srgb'));
  }
  image.resize(shrunk);
  return toPixels(withAlpha ? image.ensureAlpha() : image, file, 'srgb');
}

async function toPixels(image: Sharp, file: ImageFile, space: 'srgb' | 'cmyk' | 'rgb16'): Promise<Pixels> {
  const { data, info } = await image
    .toColourspace(space)
    .raw({ depth: space === 'rgb16' ? 'ushort' : 'uchar' })
    .toBuffer({ resolveWithObject: true })
    .catch(damaged(file));
  const samples = space === 'rgb16' ? (numericFromBytes('UINT16', data) as Uint16Array) : data;
  return { data: samples, width: info.width, height: info.height, channels: info.channels };
}

/** By Pillow's plain formula, which is what models were trained on. sharp would go through a printer's profile. */
function inkToLight({ data: ink, width, height, channels }: Pixels): Pixels {
  const data = new Uint8Array(width * height * 3);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const white = 255 - ink[pixel * channels + 3]!;
    for (let at = 0; at < 3; at++)
      data[pixel * 3 + at] = white - Math.round((ink[pixel * channels + at]! * white) / 255);
  }
  return { data, width, height, channels: 3 };
}
