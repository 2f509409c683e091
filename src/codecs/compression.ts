import { promisify } from 'node:util';
import { gunzip, inflate } from 'node:zlib';
import { badRequest } from '../core/errors.js';
import type { HttpHeaders } from '../core/message.js';

const INFLATERS = new Map([
  ['gzip', promisify(gunzip)],
  ['x-gzip', promisify(gunzip)],
  ['deflate', promisify(inflate)],
]);

/** A message's Content-Encoding; undefined where its body is plain. */
export function codingOf(headers: HttpHeaders): string | undefined {
  const coding = headers['content-encoding']?.trim().toLowerCase();
  return coding && coding !== 'identity' ? coding : undefined;
}

export function canInflate(coding: string): boolean {
  return INFLATERS.has(coding);
}

/** Undefined where the result would be larger than `maxBytes`. */
export async function inflated(body: Buffer, coding: string, maxBytes: number): Promise<Buffer | undefined> {
  if (body.length === 0) return body;
  return INFLATERS.get(coding)!(body, { maxOutputLength: maxBytes }).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ERR_BUFFER_TOO_LARGE') return undefined;
    throw badRequest(`the body is not valid ${coding} data`);
  });
}
