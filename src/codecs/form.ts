import { randomUUID } from 'node:crypto';
import { Busboy, type BusboyInstance } from '@fastify/busboy';
import { badRequest, GatewayError } from '../core/errors.js';
import { type HttpMessage, mediaTypeOf } from '../core/message.js';

export interface Part {
  name: string;
  body: Buffer;
  /** Absent for `text/plain`, which is also what a part without a type counts as. */
  mediaType?: string;
  filename?: string;
}

const MULTIPART = 'multipart/form-data';
const URL_ENCODED = 'application/x-www-form-urlencoded';
const MAX_PARTS = 1000;

export function isForm(contentType: string | undefined): boolean {
  const type = mediaTypeOf(contentType);
  return type === MULTIPART || type === URL_ENCODED;
}

/** The fields and files of a multipart or URL-encoded body, in order, with their bytes unchanged. */
export async function readForm({ headers, body }: HttpMessage): Promise<Part[]> {
  const contentType = headers['content-type'] ?? '';
  const type = mediaTypeOf(contentType);
  if (type === MULTIPART) return readMultipart(contentType, body);
  if (type === URL_ENCODED) return readUrlEncoded(body);
  throw new GatewayError('unsupported_media', `a form needs the Content-Type ${MULTIPART} or ${URL_ENCODED}`);
}

function tooManyParts(): GatewayError {
  return new GatewayError('too_large', `the form has more than ${MAX_PARTS} fields`);
}

function readMultipart(contentType: string, body: Buffer): Promise<Part[]> {
  const parser = openParser(contentType);
  return new Promise((resolve, reject) => {
    const parts: (Omit<Part, 'body'> & { chunks: Buffer[] })[] = [];
    const fail = () => reject(badRequest('the multipart body is cut short, or does not use its declared boundary'));
    parser.on('file', (name, stream, filename, _encoding, type) => {
      const chunks: Buffer[] = [];
      parts.push({ name: name ?? '', mediaType: type === 'text/plain' ? undefined : type, filename, chunks });
      stream.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', fail);
    });
    parser.on('partsLimit', () => reject(tooManyParts()));
    parser.on('error', fail);
    parser.on('finish', () => {
      resolve(
        parts.map(({ chunks, ...part }) => ({
          ...part,
          body: chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks),
        })),
      );
    });
    parser.end(body);
  });
}

function openParser(contentType: string): BusboyInstance {
  try {
    // Fields are read as files, because the parser would decode them as text.
    return new Busboy({
      headers: { 'content-type': contentType },
      isPartAFile: () => true,
      limits: { parts: MAX_PARTS },
    });
  } catch {
    throw badRequest(`the Content-Type ${MULTIPART} needs a boundary; let your HTTP client set this header`);
  }
}

/** URLSearchParams would replace the bytes that are not UTF-8, such as those of an image. */
function readUrlEncoded(body: Buffer): Part[] {
  const parts: Part[] = [];
  for (let start = 0, fields = 0; start < body.length; ) {
    if (++fields > MAX_PARTS) throw tooManyParts();
    const field = body.subarray(start, find(body, '&', start));
    start += field.length + 1;
    if (field.length === 0) continue;
    const equals = find(field, '=', 0);
    parts.push({
      name: percentDecode(field.subarray(0, equals)).toString(),
      body: percentDecode(field.subarray(equals + 1)),
    });
  }
  return parts;
}

function find(bytes: Buffer, char: string, from: number): number {
  const at = bytes.indexOf(char, from);
  return at < 0 ? bytes.length : at;
}

const [PERCENT, PLUS, SPACE] = Buffer.from('%+ ');
const HEX = Array.from({ length: 256 }, (_, byte) => Number.parseInt(String.fromCharCode(byte), 16));

function percentDecode(encoded: Buffer): Buffer {
  const decoded = Buffer.alloc(encoded.length);
  let length = 0;
  for (let at = 0; at < encoded.length; at++) {
    const byte = encoded[at]!;
    const escaped = byte === PERCENT ? HEX[encoded[at + 1] ?? 0]! * 16 + HEX[encoded[at + 2] ?? 0]! : -1;
    if (escaped >= 0) at += 2;
    decoded[length++] = escaped >= 0 ? escaped : byte === PLUS ? SPACE! : byte;
  }
  return decoded.subarray(0, length);
}

export function writeMultipart(parts: readonly Part[]): HttpMessage {
  const boundary = `tensorgate-${randomUUID()}`;
  const chunks = parts.flatMap(({ name, body, mediaType, filename }) => {
    const file = filename === undefined ? '' : `; filename=${quoted(filename)}`;
    const type = mediaType ? `Content-Type: ${mediaType.replace(/[\r\n]/g, ' ')}\r\n` : '';
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}${file}\r\n${type}\r\n`;
    return [Buffer.from(head), body, Buffer.from('\r\n')];
  });
  return {
    headers: { 'content-type': `${MULTIPART}; boundary=${boundary}` },
    body: Buffer.concat([...chunks, Buffer.from(`--${boundary}--\r\n`)]),
  };
}

/** Escaped as browsers do, so that a name cannot end its header. */
function quoted(text: string): string {
  return `"${text.replace(/["\r\n]/g, encodeURIComponent).replaceAll('\\', '\\\\')}"`;
}
