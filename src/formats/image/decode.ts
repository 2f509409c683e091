import type { Sharp } from 'sharp';
import { badRequest, GatewayError, messageOf } from '../../core/errors.js';
import type { ImageFile } from './file.js';
import type { Framing, Size } from './layout.js';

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

export function checkPixels(what: string, { width, height }: Size, maxPixels: number): void {
  if (width * height <= maxPixels) return;
  throw new GatewayError('too_large', `${what} is ${width}x${height} pixels; the limit is ${maxPixels} pixels`);
}

/** Reads only the header. The size is that of the upright image. */
export async function measure(file: ImageFile, maxPixels: number): Promise<Size & { hasAlpha: boolean }> {
  const { autoOrient, hasAlpha } = await (await open(file)).metadata().catch(damaged(file));
  checkPixels(file.label, autoOrient, maxPixels);
  return { ...autoOrient, hasAlpha };
}

/** Interleaved 8-bit RGB or RGBA. The work runs on libuv's thread pool. */
export async function decode(
  file: ImageFile,
  framing: Framing,
  alpha: { has: boolean; wanted: boolean },
): Promise<Buffer> {
  let image = await open(file);
  if (alpha.has && !alpha.wanted) {
    // In a pass of its own, as resizing with alpha would blacken the colour under transparent pixels.
    const opaque = image.removeAlpha().toColourspace('srgb').raw();
    const { data, info } = await opaque.toBuffer({ resolveWithObject: true }).catch(damaged(file));
    const raw = { width: info.width, height: info.height, channels: info.channels };
    image = (await loadSharp())(data, { raw, limitInputPixels: false });
  }
  image.resize({ ...framing.scaled, fit: 'fill', kernel: 'linear', fastShrinkOnLoad: false });
  if (alpha.wanted) image.ensureAlpha();
  const pixels = await image.toColourspace('srgb').raw().toBuffer().catch(damaged(file));
  return cut(pixels, framing, alpha.wanted ? 4 : 3);
}

/** Not sharp's own crop, which stops reading at its last row and so would miss that a file is cut short. */
function cut(pixels: Buffer, { scaled, crop }: Framing, channels: number): Buffer {
  const kept = Buffer.alloc(crop.width * crop.height * channels);
  const length = crop.width * channels;
  for (let row = 0; row < crop.height; row++) {
    const start = ((crop.top + row) * scaled.width + crop.left) * channels;
    pixels.copy(kept, row * length, start, start + length);
  }
  return kept;
}
