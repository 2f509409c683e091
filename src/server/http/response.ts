import type { HttpReply } from '../../core/message.js';
import { wholeBody } from '../../core/message.js';

export function toResponse(reply: HttpReply): Response {
  const { status, headers } = reply;
  const body = wholeBody(reply);
  const defined = Object.entries(headers).filter((header): header is [string, string] => header[1] !== undefined);
  return new Response(body.length > 0 ? body : null, { status, headers: defined });
}
