import { store } from '../core/cast.js';
import type { FloatDatatype } from '../core/datatype.js';
import { allocate, isFloat } from '../core/datatype.js';
import { badRequest, GatewayError } from '../core/errors.js';
import type { Account } from '../core/memory/budget.js';
import { mediaTypeOf } from '../core/message.js';
import type { InputSpec } from '../core/signature.js';
import type { Tensor } from '../core/tensor.js';
import { elementCount, isBytes, labelOf } from '../core/tensor.js';
import type { AudioSettings, Wav } from './wav.js';
import { readWav, sniffsAsWav } from './wav.js';

export function looksLikeAudio({ data, mediaType }: Tensor): boolean {
  if (!isBytes(data) || data.length === 0) return false;
  return mediaTypeOf(mediaType).startsWith('audio/') || data.every(sniffsAsWav);
}

/** Floats as `[samples]`, `[N, samples]` or `[N, channels, samples]`. */
export function takesSamples({ datatype, shape }: InputSpec): boolean {
  return datatype !== undefined && isFloat(datatype) && (!shape || (shape.length > 0 && shape.length < 4));
}

/** Decodes N WAV files into `[N, samples]`, or `[N, channels, samples]` where `spec` has that rank. */
export function audioToTensor(
  files: Tensor,
  spec: InputSpec,
  settings: AudioSettings | undefined,
  memory?: Account,
): Tensor {
  const { name, datatype, shape: declared = [] } = spec;
  if (!takesSamples(spec)) {
    const needed = 'floats of [N, samples] or [N, channels, samples]';
    throw new GatewayError('unsupported_media', `${labelOf(name)} takes no audio: that needs ${needed}`);
  }
  const labelAt = (at: number) => (files.data.length === 1 ? 'the audio' : `audio ${at}`);
  const sounds = (files.data as readonly Buffer[]).map((file, at) => readWav(file, labelAt(at)));
  const { frames } = sounds[0]!;
  const channels = declared.length < 3 ? 1 : declared[1]! > 0 ? declared[1]! : sounds[0]!.channels;
  for (const [at, sound] of sounds.entries()) {
    const refuse = (why: string) => badRequest(`${labelAt(at)} ${why}`);
    if (settings && sound.sampleRate !== settings.sampleRate)
      throw refuse(`is sampled at ${sound.sampleRate} Hz, but the model takes ${settings.sampleRate} Hz; resample it`);
    if (channels > 1 && sound.channels !== channels)
      throw refuse(`has ${sound.channels} of the ${channels} channels that the model takes`);
    if (sound.frames !== frames)
      throw refuse(`has ${sound.frames} samples, but audio 0 has ${frames}; send one length, or one at a time`);
  }

  const shape = declared.length < 3 ? [sounds.length, frames] : [sounds.length, channels, frames];
  memory?.expand(8 * elementCount(shape));
  const data = allocate(datatype as FloatDatatype, elementCount(shape));
  let index = 0;
  for (const sound of sounds) {
    for (let channel = 0; channel < channels; channel++) {
      for (let frame = 0; frame < frames; frame++) {
        store(
          data,
          index++,
          datatype as FloatDatatype,
          channels > 1 ? sound.sample(frame, channel) : mono(sound, frame),
        );
      }
    }
  }
  return { name, datatype: datatype!, shape, data };
}

function mono({ channels, sample }: Wav, frame: number): number {
  let sum = 0;
  for (let channel = 0; channel < channels; channel++) sum += sample(frame, channel);
  return sum / channels;
}
