import type { Framing, Size } from './layout.js';

/** Interleaved 8-bit samples. */
export interface Pixels extends Size {
  readonly channels: number;
  readonly data: Uint8Array;
}

/**
 * The crop of an image that has been shrunk to at most `scaled`, enlarging it bilinearly where it is smaller.
 * sharp does neither step: its crop stops reading at the last row kept, and so misses that a file is cut short,
 * and its enlargement is shifted against Pillow's. The work here grows only with the size of the crop.
 */
export function cropPixels({ data, width, height, channels }: Pixels, { scaled, crop }: Framing): Uint8Array {
  const kept = new Uint8Array(crop.width * crop.height * channels);
  const length = crop.width * channels;
  if (width === scaled.width && height === scaled.height) {
    for (let row = 0; row < crop.height; row++) {
      const start = ((crop.top + row) * width + crop.left) * channels;
      kept.set(data.subarray(start, start + length), row * length);
    }
    return kept;
  }
  const columns = taps(crop.left, crop.width, width, scaled.width, channels);
  let at = 0;
  for (const y of taps(crop.top, crop.height, height, scaled.height, width * channels)) {
    for (const x of columns) {
      for (let channel = 0; channel < channels; channel++) {
        const above = mix(data[y.before + x.before + channel]!, data[y.before + x.after + channel]!, x.weight);
        const below = mix(data[y.after + x.before + channel]!, data[y.after + x.after + channel]!, x.weight);
        kept[at++] = mix(above, below, y.weight);
      }
    }
  }
  return kept;
}

/** Along one axis, the offsets of the two source pixels around each kept pixel's centre. */
function taps(start: number, count: number, size: number, scaledSize: number, stride: number) {
  return Array.from({ length: count }, (_, index) => {
    const centre = Math.min(Math.max(((start + index + 0.5) * size) / scaledSize - 0.5, 0), size - 1);
    return { before: Math.floor(centre) * stride, after: Math.ceil(centre) * stride, weight: centre % 1 };
  });
}

function mix(before: number, after: number, weight: number): number {
  return Math.round(before + (after - before) * weight);
}
