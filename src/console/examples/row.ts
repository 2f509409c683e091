import { takesPixels } from '../../codecs/image/layout.js';
import { parseJson } from '../../codecs/json/read.js';
import { jsonText } from '../../codecs/json/write.js';
import { isObject, type Json } from '../../core/json.js';
import type { InputSpec } from '../../core/signature.js';
import { elementCount } from '../../core/tensor.js';
import { sampleRow } from '../samples/rows.js';
import type { Profile } from './profile.js';

/** Past these, an example is of no use to a reader. */
const MAX_VALUES = 2048;
const MAX_CHARACTERS = 32_768;

/** The config's `example`, else a row made from the signature; undefined where no row is likely to succeed. */
export function exampleRow(profile: Profile): Json | undefined {
  const { example } = profile.settings;
  const row = example === undefined ? madeUpRow(profile) : parseJson(Buffer.from(example));
  if (row === undefined || jsonText(row).length > MAX_CHARACTERS) return undefined;
  const [only, ...others] = profile.signature?.inputs ?? [];
  return only?.name && others.length === 0 && !isObject(row) ? new Map([[only.name, row]]) : row;
}

function madeUpRow(profile: Profile): Json | undefined {
  const { signature } = profile;
  if (!signature || signature.inputs.some((spec) => !spec.optional && holdsFile(spec, profile))) return undefined;
  const values = signature.inputs.reduce((sum, { shape = [] }) => sum + Math.abs(elementCount(shape)), 0);
  return values > MAX_VALUES ? undefined : sampleRow(signature, 0);
}

/** Whether a BYTES input wants a file's content, which no made-up string can stand in for. */
function holdsFile({ name, datatype }: InputSpec, { settings: { accepts } }: Profile): boolean {
  if (datatype !== 'BYTES') return false;
  if (accepts) return !accepts.some((type) => /^(text\/plain|application\/json)/.test(type));
  return /(^|_)(image|img|jpe?g|png|audio|wav|video)s?(_bytes|_data|_b64)?$/i.test(name);
}

/** The media types that the model takes as a whole body, besides JSON. */
export function uploadTypes(profile: Profile): readonly string[] {
  const { settings, signature } = profile;
  if (settings.accepts) return settings.accepts.filter((type) => type !== 'application/json');
  const [only, ...others] = signature?.inputs ?? [];
  if (!only) return ['application/octet-stream'];
  if (others.length > 0) return [];
  if (holdsFile(only, profile)) return ['application/octet-stream'];
  return takesPixels(only) ? ['image/*'] : [];
}

/** False where `accepts` is all that is known of a model, and leaves JSON out. */
export function takesJson({ settings: { accepts }, signature }: Profile): boolean {
  return !accepts || accepts.includes('application/json') || Boolean(signature?.inputs.length);
}
