import { audioToTensor, looksLikeAudio, takesSamples } from '../../codecs/audio.js';
import { takesPixels } from '../../codecs/image/layout.js';
import type { ImageSettings } from '../../codecs/image/settings.js';
import type { Payer } from '../../codecs/image.js';
import { imageToTensor, looksLikeImage } from '../../codecs/image.js';
import type { AudioSettings } from '../../codecs/wav.js';
import type { InputSpec } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import type { Match } from './match.js';

// A file that is sent for an input of numbers is decoded.

export interface FileRules {
  readonly image?: ImageSettings;
  readonly audio?: AudioSettings;
  readonly payer?: Payer;
}

export function isFile([{ datatype }, tensor]: Match): boolean {
  const wantsNumbers = tensor.datatype === 'BYTES' && datatype !== undefined && datatype !== 'BYTES';
  return wantsNumbers && (looksLikeImage(tensor) || looksLikeAudio(tensor));
}

/** The result has an entry for each file, even if the input has no batch axis. */
export async function decodeFile([spec, tensor]: Match, { image, audio, payer }: FileRules): Promise<Tensor> {
  return looksLikeImage(tensor)
    ? imageToTensor(tensor, spec, image, payer)
    : audioToTensor(tensor, spec, audio, payer?.memory);
}

/** Marks the inputs whose files the config says how to decode. */
export function withDecoding(spec: InputSpec, { image, audio }: FileRules): InputSpec {
  return (image && takesPixels(spec)) || (audio && takesSamples(spec)) ? { ...spec, decodesFiles: true } : spec;
}
