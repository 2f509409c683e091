import { type Writable, writeJson } from '../../../codecs/json/write.js';
import type { HttpHeaders } from '../../../core/message.js';
import { type HttpMessage, type HttpReply, mediaTypeOf, NO_BODY } from '../../../core/message.js';

type WriteOptions = Parameters<typeof writeJson>[1];

const JSON_HEADERS = { 'content-type': 'application/json' };

export function jsonMessage(value: Writable, options?: WriteOptions): HttpMessage {
  return { headers: JSON_HEADERS, body: writeJson(value, options) };
}

export function jsonReply(value: Writable, status = 200, options?: WriteOptions): HttpReply {
  return { status, headers: JSON_HEADERS, body: writeJson(value, options) };
}

export function typedReply(contentType: string, body: Buffer | string, status = 200): HttpReply {
  return {
    status,
    headers: { 'content-type': contentType },
    body: typeof body === 'string' ? Buffer.from(body) : body,
  };
}

export function emptyReply(status = 200): HttpReply {
  return { status, headers: {}, body: NO_BODY };
}

/** The `{"error": text}` body that V2, TF Serving, KServe and others have in common. */
export function plainError(error: { readonly message: string; readonly status: number }): HttpReply {
  return jsonReply({ error: error.message }, error.status);
}

export function isEventStream(headers: HttpHeaders): boolean {
  return mediaTypeOf(headers['content-type']) === 'text/event-stream';
}
