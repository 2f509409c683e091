import { Readable } from 'node:stream';
import type { HttpReply } from '../../core/message.js';
import { wholeBody } from '../../core/message.js';

export function toResponse(reply: HttpReply): Response {
  const { status, headers } = reply;
  const body = wholeBody(reply);
  const defined = Object.entries(headers).filter((header): header is [string, string] => header[1] !== undefined);
  const content = reply.stream ? Readable.toWeb(reply.stream) : body.length > 0 ? body : null;
  return new Response(content, { status, headers: defined });
}
