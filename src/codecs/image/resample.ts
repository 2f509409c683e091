import type { Framing, Size } from './layout.js';

// Pillow's antialiased bilinear filter, which torchvision uses. sharp's is up to two levels off when it shrinks and
// shifted when it enlarges, enough to move a ResNet's probabilities by more than 0.01. sharp's crop is not used
// either: it stops reading at the last row kept, and so misses that a file is cut short.

/** Interleaved 8-bit samples. */
export interface Pixels extends Size {
  readonly channels: number;
  readonly data: Uint8Array;
}

/** The source pixels, from `first` on, that make up one pixel along one axis. */
interface Tap {
  readonly first: number;
  readonly weights: Int32Array;
}

/** Weights are fixed-point numbers with this many fraction bits, so that sums round as Pillow's do. */
const PRECISION = 22;
const MAX_SHRINK = 4;

/** How far the decoder must shrink an image first, so that the work here is bounded by the size of the crop. */
export function workingSize(image: Size, { scaled }: Framing): Size {
  return {
    width: Math.min(image.width, scaled.width * MAX_SHRINK),
    height: Math.min(image.height, scaled.height * MAX_SHRINK),
  };
}

/** Scales and crops in one go, computing only the pixels that are kept. */
export function resample({ data, width, height, channels }: Pixels, { scaled, crop }: Framing): Uint8Array {
  if ([scaled, crop].every((size) => size.width === width && size.height === height)) return data;
  const columns = tapsOf(crop.left, crop.width, width, scaled.width);
  const rows = tapsOf(crop.top, crop.height, height, scaled.height);
  const top = rows[0]!.first;
  const bottom = rows.at(-1)!.first + rows.at(-1)!.weights.length;
  const length = crop.width * channels;

  const narrowed = new Uint8Array((bottom - top) * length);
  for (let row = top, at = 0; row < bottom; row++) {
    for (const { first, weights } of columns) {
      const start = (row * width + first) * channels;
      for (let channel = 0; channel < channels; channel++)
        narrowed[at++] = blend(data, start + channel, channels, weights);
    }
  }
  const kept = new Uint8Array(crop.height * length);
  for (const [row, { first, weights }] of rows.entries()) {
    const start = (first - top) * length;
    for (let at = 0; at < length; at++) kept[row * length + at] = blend(narrowed, start + at, length, weights);
  }
  return kept;
}

/** A triangle around each kept pixel's centre, as wide as the pixels that it replaces. */
function tapsOf(start: number, count: number, size: number, scaledSize: number): Tap[] {
  const step = size / scaledSize;
  const reach = Math.max(step, 1);
  return Array.from({ length: count }, (_, index) => {
    const centre = (start + index + 0.5) * step;
    const first = Math.max(Math.round(centre - reach), 0);
    const length = Math.min(Math.round(centre + reach), size) - first;
    const heights = Array.from({ length }, (_, at) => Math.max(1 - Math.abs(first + at + 0.5 - centre) / reach, 0));
    const sum = heights.reduce((a, b) => a + b);
    return { first, weights: Int32Array.from(heights, (value) => Math.round((value / sum) * 2 ** PRECISION)) };
  });
}

function blend(samples: Uint8Array, start: number, stride: number, weights: Int32Array): number {
  let sum = 1 << (PRECISION - 1);
  for (let at = 0; at < weights.length; at++) sum += samples[start + at * stride]! * weights[at]!;
  return sum >> PRECISION;
}
