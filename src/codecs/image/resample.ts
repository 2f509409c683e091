import type { Framing, Size } from './layout.js';

// Pillow's antialiased filters, which torchvision uses. sharp's bilinear one is up to two levels off when it shrinks
// and shifted when it enlarges, enough to move a ResNet's probabilities by more than 0.01. sharp's crop is not used
// either: it stops reading at the last row kept, and so misses that a file is cut short.

export type Samples = Uint8Array | Uint16Array;

/** Interleaved samples. */
export interface Pixels extends Size {
  readonly channels: number;
  readonly data: Samples;
}

/** The source pixels, from `first` on, that make up one pixel along one axis. */
interface Tap {
  readonly first: number;
  readonly weights: Int32Array;
}

/** Weights are fixed-point numbers with this denominator, so that sums round as Pillow's do. */
const ONE = 2 ** 22;
const MAX_SHRINK = 4;

/** Each filter's reach in pixels, and its height at a distance within that. */
const FILTERS = {
  bilinear: { support: 1, heightAt: (x: number) => 1 - x },
  bicubic: {
    support: 2,
    heightAt: (x: number) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4)),
  },
};

/** How far the decoder must shrink an image first, so that the work here is bounded by the size of the crop. */
export function workingSize(image: Size, { scaled }: Framing): Size {
  return {
    width: Math.min(image.width, scaled.width * MAX_SHRINK),
    height: Math.min(image.height, scaled.height * MAX_SHRINK),
  };
}

/** Scales and crops in one go, computing only the pixels that are kept. */
export function resample(
  { data, width, height, channels }: Pixels,
  { scaled, crop }: Framing,
  filter: keyof typeof FILTERS,
): Samples {
  if ([scaled, crop].every((size) => size.width === width && size.height === height)) return data;
  const Storage = data instanceof Uint16Array ? Uint16Array : Uint8Array;
  const most = 2 ** (8 * Storage.BYTES_PER_ELEMENT) - 1;
  const columns = tapsOf(crop.left, crop.width, width, scaled.width, filter);
  const rows = tapsOf(crop.top, crop.height, height, scaled.height, filter);
  const used = rows.filter(({ weights }) => weights.length > 0);
  const top = used[0]!.first;
  const bottom = used.at(-1)!.first + used.at(-1)!.weights.length;
  const length = crop.width * channels;

  const narrowed = new Storage((bottom - top) * length);
  for (let row = top, at = 0; row < bottom; row++) {
    for (const { first, weights } of columns) {
      const start = (row * width + first) * channels;
      for (let channel = 0; channel < channels; channel++)
        narrowed[at++] = blend(data, start + channel, channels, weights, most);
    }
  }
  const kept = new Storage(crop.height * length);
  for (const [row, { first, weights }] of rows.entries()) {
    const start = (first - top) * length;
    for (let at = 0; at < length; at++) kept[row * length + at] = blend(narrowed, start + at, length, weights, most);
  }
  return kept;
}

/** The filter around each kept pixel's centre, as wide as the pixels that it replaces. Past the image it has no taps. */
function tapsOf(start: number, count: number, size: number, scaledSize: number, filter: keyof typeof FILTERS): Tap[] {
  const { support, heightAt } = FILTERS[filter];
  const step = size / scaledSize;
  const spread = Math.max(step, 1);
  return Array.from({ length: count }, (_, index) => {
    if (start + index < 0 || start + index >= scaledSize) return { first: 0, weights: new Int32Array(0) };
    const centre = (start + index + 0.5) * step;
    const first = Math.max(Math.round(centre - support * spread), 0);
    const length = Math.min(Math.round(centre + support * spread), size) - first;
    const heights = Array.from({ length }, (_, at) =>
      heightAt(Math.min(Math.abs(first + at + 0.5 - centre) / spread, support)),
    );
    const sum = heights.reduce((a, b) => a + b);
    return { first, weights: Int32Array.from(heights, (value) => Math.round((value / sum) * ONE)) };
  });
}

function blend(samples: Samples, start: number, stride: number, weights: Int32Array, most: number): number {
  let sum = ONE / 2;
  for (let at = 0; at < weights.length; at++) sum += samples[start + at * stride]! * weights[at]!;
  return Math.min(Math.max(Math.floor(sum / ONE), 0), most);
}
