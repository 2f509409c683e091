// JSON as Python reads and writes it, sharing no code with the gateway: an integer token is a bigint, any other
// number is a float, and NaN and the infinities are bare words.

const TOKEN = /"(?:[^"\\]|\\.)*"|NaN|-?Infinity|-?\d[\d.eE+-]*/g;

export const isRecord = (value) => value?.constructor === Object;

/** With `finite`, it refuses NaN and the infinities, as orjson does. */
export function parse(text, { finite = false } = {}) {
  const marked = String(text).replace(TOKEN, (token) => {
    if (token[0] === '"') return token;
    if (finite || !/NaN|Infinity/.test(token)) JSON.parse(token);
    return `{"#":"${token}"}`;
  });
  return JSON.parse(marked, (_, value) => {
    const token = value?.['#'];
    if (token === undefined) return value;
    return /^-?\d+$/.test(token) ? BigInt(token) : Number(token);
  });
}

/** `bytes` gives the JSON value for a Buffer, and `nonFinite` the token for NaN or an infinity. */
export function stringify(value, options = {}) {
  const { bytes = base64, nonFinite = String } = options;
  const inner = (item) => stringify(item, options);
  if (Buffer.isBuffer(value)) return inner(bytes(value));
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number') {
    return Number.isFinite(value) ? String(value).replace(/^-?\d+$/, '$&.0') : nonFinite(value);
  }
  if (Array.isArray(value)) return `[${value.map(inner)}]`;
  if (!isRecord(value)) return JSON.stringify(value);
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${fields.map(([key, field]) => `${JSON.stringify(key)}:${inner(field)}`)}}`;
}

export const base64 = (bytes) => bytes.toString('base64');

/** TF Serving's spelling of bytes. */
export const B64 = { bytes: (bytes) => ({ b64: base64(bytes) }) };

export function withoutB64(value) {
  if (Array.isArray(value)) return value.map(withoutB64);
  if (!isRecord(value)) return value;
  return 'b64' in value ? Buffer.from(value.b64, 'base64') : mapValues(value, withoutB64);
}

export function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}
