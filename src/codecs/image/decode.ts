import type { Sharp } from 'sharp';
import { badRequest, GatewayError, messageOf } from '../../core/errors.js';
import type { ImageFile } from './file.js';
import type { Size } from './layout.js';
import type { Pixels } from './resample.js';

interface Header extends Size {
  readonly hasAlpha: boolean;
}

/** Loaded on first use, since most gateways never see an image. */
async function loadSharp() {
  return (await import('sharp')).default;
}

async function open({ bytes }: ImageFile): Promise<Sharp> {
  // Models are trained on the stored values, so a colour profile is not applied. `measure` holds the pixel limit.
  return (await loadSharp())(bytes, { failOn: 'error', ignoreIcc: true, autoOrient: true, limitInputPixels: false });
}

function damaged({ label, format }: ImageFile): (error: unknown) => never {
  return (error) => {
    throw badRequest(
      `${label} is a ${format} file that is cut short or damaged (${messageOf(error).split('\n')[0]!.trim()})`,
    );
  };
}

/** Reads only the header. The size is that of the upright image. */
export async function measure(file: ImageFile, maxPixels: number): Promise<Header> {
  const { autoOrient, hasAlpha } = await (await open(file)).metadata().catch(damaged(file));
  const { width, height } = autoOrient;
  if (width * height > maxPixels) {
    throw new GatewayError('too_large', `${file.label} is ${width}x${height} pixels; the limit is ${maxPixels} pixels`);
  }
  return { width, height, hasAlpha };
}

/** RGB or RGBA, shrunk to `size`. The work runs on libuv's thread pool. */
export async function decode(file: ImageFile, header: Header, size: Size, withAlpha: boolean): Promise<Pixels> {
  let image = await open(file);
  if (header.hasAlpha && !withAlpha) {
    // In a pass of its own, as resizing with alpha would blacken the colour under transparent pixels.
    const { data, width, height } = await toPixels(image.removeAlpha(), file);
    image = (await loadSharp())(data, { raw: { width, height, channels: 3 }, limitInputPixels: false });
  }
  image.resize({ ...size, fit: 'fill', fastShrinkOnLoad: false });
  return toPixels(withAlpha ? image.ensureAlpha() : image, file);
}

async function toPixels(image: Sharp, file: ImageFile): Promise<Pixels> {
  const { data, info } = await image
    .toColourspace('srgb')
    .raw()
    .toBuffer({ resolveWithObject: true })
    .catch(damaged(file));
  return { data, width: info.width, height: info.height, channels: info.channels };
}
