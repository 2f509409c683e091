import { dig } from '../../../codecs/json/fields.js';
import { parseJson } from '../../../codecs/json/read.js';
import { jsonText } from '../../../codecs/json/write.js';
import { attempt, type ErrorCode, GatewayError } from '../../../core/errors.js';
import type { Json } from '../../../core/json.js';
import type { HttpReply } from '../../../core/message.js';

const CODES: Readonly<Record<number, ErrorCode>> = {
  400: 'bad_request',
  401: 'unauthenticated',
  403: 'forbidden',
  404: 'not_found',
  413: 'too_large',
  415: 'unsupported_media',
  422: 'bad_request',
  429: 'unavailable',
  501: 'not_implemented',
  503: 'unavailable',
  504: 'deadline',
};

const MAX_TEXT = 1000;
/** Servers quote their input in an error, and errors are read on the main thread. */
const MAX_PARSED_BYTES = 2 ** 20;

/** A reply's body as JSON, if it is that. */
export function jsonOf(reply: HttpReply): Json | undefined {
  return reply.body.length > MAX_PARSED_BYTES && reply.status >= 300 ? undefined : attempt(() => parseJson(reply.body));
}

/**
 * A backend's error reply as the gateway's error. `paths` say where its JSON may hold the message, best first;
 * `code` overrides the meaning that its status usually has.
 */
export function failureOf(reply: HttpReply, paths: readonly string[][], code?: ErrorCode): GatewayError {
  const json = jsonOf(reply);
  const found = paths.map((path) => dig(json, ...path)).find((value) => value !== undefined && value !== null);
  const text =
    found === undefined
      ? reply.body.toString('utf8', 0, MAX_PARSED_BYTES)
      : typeof found === 'string'
        ? found
        : jsonText(found);
  const retryAfter = Number(reply.headers['retry-after']);
  return upstreamError(code ?? CODES[reply.status] ?? 'model_failed', text || `status ${reply.status}`, {
    // A 502 is a proxy in front of the server saying that the server is gone.
    retryable: code === undefined && reply.status === 502,
    retryAfterSeconds: Number.isInteger(retryAfter) && retryAfter > 0 ? retryAfter : undefined,
  });
}

/** An error in a backend's own words, without any stack trace. */
export function upstreamError(
  code: ErrorCode,
  text: string,
  { retryable = false, retryAfterSeconds }: { retryable?: boolean; retryAfterSeconds?: number } = {},
): GatewayError {
  return new GatewayError(code, `the backend says: ${withoutStack(text.slice(0, 100 * MAX_TEXT)).slice(0, MAX_TEXT)}`, {
    origin: 'upstream',
    retryable: retryable || code === 'unavailable',
    retryAfterSeconds,
  });
}

/** Drops Python, Java and JavaScript frames, and keeps the lines that say what went wrong. */
function withoutStack(text: string): string {
  const start = text.search(/Traceback \(most recent call last\)|\n[ \t]+at \S|\n[ \t]+File "|\nAt:\n/);
  if (start < 0) return text.trim();
  const causes = text
    .slice(start)
    .split('\n')
    .filter((line) => /^\S/.test(line) && !/^(Traceback|At:$|During handling|The above)/.test(line));
  return [text.slice(0, start).trim(), causes.at(-1)].filter(Boolean).join(' ');
}
