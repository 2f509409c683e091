import { createGunzip, createInflate } from 'node:zlib';
import type { Cancellation } from '../core/cancellation.js';
import { badRequest, GatewayError } from '../core/errors.js';
import { Collector, type Intake } from '../core/memory/intake.js';
import type { HttpHeaders } from '../core/message.js';

const INFLATERS = new Map([
  ['gzip', createGunzip],
  ['x-gzip', createGunzip],
  ['deflate', createInflate],
]);

/** A message's Content-Encoding; undefined where its body is plain. */
export function codingOf(headers: HttpHeaders): string | undefined {
  const coding = headers['content-encoding']?.trim().toLowerCase();
  return coding && coding !== 'identity' ? coding : undefined;
}

export function canInflate(coding: string): boolean {
  return INFLATERS.has(coding);
}

/** The most that a byte can inflate to. */
const MAX_RATIO = 1032;

/** Inflates off the main thread, and stops at the first piece for which there is no room, or once `wanted` has a reason. */
export async function inflated(
  body: Buffer,
  coding: string,
  intake: Intake,
  wanted?: Pick<Cancellation, 'reason'>,
): Promise<Buffer> {
  if (body.length === 0) return body;
  // A gzip file ends in its size, which is only a hint.
  const hint = coding !== 'deflate' && body.length > 4 ? body.readUInt32LE(body.length - 4) : Infinity;
  const collector = new Collector(
    intake,
    hint <= Math.min(intake.maxBytes, MAX_RATIO * body.length) ? hint : undefined,
  );
  try {
    collector.reserve();
    for await (const piece of INFLATERS.get(coding)!({ chunkSize: 2 ** 16 }).end(body)) {
      if (wanted?.reason) throw wanted.reason;
      collector.add(piece);
    }
  } catch (error) {
    collector.drop();
    throw error instanceof GatewayError ? error : badRequest(`the body is not valid ${coding} data`);
  }
  return collector.finish();
}
