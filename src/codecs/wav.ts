import { z } from 'zod';
import { badRequest, GatewayError } from '../core/errors.js';
import { count } from '../core/units.js';

export const audioSchema = z.strictObject({
  sampleRate: count.describe('In Hz. A file of another rate is a 400, since nothing is resampled.'),
});

export type AudioSettings = z.output<typeof audioSchema>;

const PCM = 1;
const FLOAT = 3;
const EXTENSIBLE = 0xfffe;

/** By format and bits. Integers are scaled to run from -1 to 1, as libsndfile does it. */
const READERS: Readonly<Record<string, (bytes: Buffer, at: number) => number>> = {
  [`${PCM} 8`]: (bytes, at) => (bytes[at]! - 128) / 2 ** 7,
  [`${PCM} 16`]: (bytes, at) => bytes.readInt16LE(at) / 2 ** 15,
  [`${PCM} 24`]: (bytes, at) => bytes.readIntLE(at, 3) / 2 ** 23,
  [`${PCM} 32`]: (bytes, at) => bytes.readInt32LE(at) / 2 ** 31,
  [`${FLOAT} 32`]: (bytes, at) => bytes.readFloatLE(at),
  [`${FLOAT} 64`]: (bytes, at) => bytes.readDoubleLE(at),
};

export interface Wav {
  readonly sampleRate: number;
  readonly channels: number;
  readonly frames: number;
  sample(frame: number, channel: number): number;
}

function isWav(bytes: Buffer): boolean {
  return /^(RIF[FX]|RF64).{4}WAVE/s.test(bytes.toString('latin1', 0, 12));
}

function fromBase64(text: Buffer): Buffer {
  return Buffer.from(text.toString('latin1').replace(/^data:audio\/[\w.+-]+;base64,/i, ''), 'base64');
}

/** By its first bytes, which may be spelled in base64. */
export function sniffsAsWav(element: Buffer): boolean {
  return isWav(element) || isWav(fromBase64(element.subarray(0, 64)));
}

export function readWav(element: Buffer, label: string): Wav {
  if (!sniffsAsWav(element))
    throw new GatewayError('unsupported_media', `${label} is not a WAV file; convert it to one`);
  const bytes = isWav(element) ? element : fromBase64(element);
  if (bytes.toString('latin1', 0, 4) !== 'RIFF')
    throw new GatewayError('unsupported_media', `${label} is an RF64 or big-endian WAV file; save it as a plain one`);
  let header: Buffer | undefined;
  for (let at = 12; at + 8 <= bytes.length; ) {
    const [id, size] = [bytes.toString('latin1', at, at + 4), bytes.readUInt32LE(at + 4)];
    const body = bytes.subarray(at + 8, at + 8 + size);
    if (id === 'fmt ' && body.length >= 16) header = body;
    // A writer to a pipe cannot go back to fill in the size, and leaves one of about 2 or 4 GiB.
    if (id === 'data' && header && (body.length === size || size >= 0x7fff0000)) return wavOf(header, body, label);
    at += 8 + size + (size % 2);
  }
  throw badRequest(`${label} is a WAV file that is cut short or damaged`);
}

function wavOf(header: Buffer, data: Buffer, label: string): Wav {
  const [tag, channels, bits] = [0, 2, 14].map((at) => header.readUInt16LE(at)) as [number, number, number];
  const format = tag === EXTENSIBLE && header.length >= 26 ? header.readUInt16LE(24) : tag;
  const read = READERS[`${format} ${bits}`];
  if (!read || channels === 0) {
    throw new GatewayError('unsupported_media', `${label} is a compressed WAV file; save it as PCM or as floats`);
  }
  const width = bits / 8;
  const frames = Math.floor(data.length / (width * channels));
  if (frames === 0) throw badRequest(`${label} has no samples`);
  return {
    sampleRate: header.readUInt32LE(4),
    channels,
    frames,
    sample: (frame, channel) => read(data, (frame * channels + channel) * width),
  };
}
