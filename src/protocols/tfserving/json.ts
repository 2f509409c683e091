import { isUtf8 } from 'node:buffer';
import { parseJson } from '../../codecs/json/read.js';
import type { Json } from '../../core/json.js';

/** TF Serving reads and writes a string's bytes raw, whether or not they are UTF-8. Such a string becomes `{"b64": ...}`. */
export function parseTfJson(body: Buffer): Json {
  if (isUtf8(body)) return parseJson(body);
  const mended = body.toString('latin1').replace(/"[^"\\]*(?:\\.[^"\\]*)*"/gs, (token) => {
    if (isUtf8(Buffer.from(token, 'latin1'))) return token;
    const bytes = Buffer.from(parseJson(Buffer.from(token)) as string, 'latin1');
    return `{"b64":"${bytes.toString('base64')}"}`;
  });
  return parseJson(Buffer.from(mended, 'latin1'));
}
