import { badRequest } from '../../core/errors.js';
import { isObject, type Json } from '../../core/json.js';

/** Whether this is `{"b64": "..."}`, TF Serving's spelling of bytes. */
export function isB64(json: Json | undefined): boolean {
  return isObject(json) && json.size === 1 && typeof json.get('b64') === 'string';
}

/** Decodes standard base64. Line breaks and missing padding are tolerated. */
export function decodeBase64(text: string, where: string): Buffer {
  const bytes = tryBase64(text);
  if (bytes) return bytes;
  throw badRequest(`${where} is not valid base64; use only A-Z, a-z, 0-9, + and /, with = as padding at the end`);
}

export function tryBase64(text: string): Buffer | undefined {
  const joined = text.replace(/[\r\n]+/g, '');
  const padding = joined.endsWith('==') ? 2 : Number(joined.endsWith('='));
  const digits = joined.slice(0, joined.length - padding);
  const wholeBytes = padding > 0 ? joined.length % 4 === 0 : joined.length % 4 !== 1;
  // Buffer skips what it does not understand, which would change the value without a word.
  return wholeBytes && !/[^A-Za-z0-9+/]/.test(digits) ? Buffer.from(digits, 'base64') : undefined;
}
