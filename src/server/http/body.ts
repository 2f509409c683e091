import { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { deflate, gzip } from 'node:zlib';
import Negotiator from 'negotiator';
import { canInflate, codingOf, inflated } from '../../codecs/compression.js';
import type { Cancellation } from '../../core/cancellation.js';
import type { Deferred } from '../../core/concurrency.js';
import { deferred } from '../../core/concurrency.js';
import { GatewayError, quote } from '../../core/errors.js';
import { discard } from '../../core/garbage.js';
import type { Intake } from '../../core/memory/intake.js';
import { Collector } from '../../core/memory/intake.js';
import { type HttpHeaders, type HttpReply, lengthOf, wholeBody } from '../../core/message.js';

const DEFLATERS = { gzip: promisify(gzip), deflate: promisify(deflate) };

/** A smaller reply is compressed only for a caller that asks for one coding by name. */
const WORTH_COMPRESSING = 1024;
const WORTH_FREEING = 2 ** 15;

/** A request's body, inflated. It is paid for as it arrives. */
export function readBody(
  stream: Readable,
  headers: HttpHeaders,
  intake: Intake,
  cancellation: Cancellation,
): Promise<Buffer> {
  const coding = codingOf(headers);
  if (coding !== undefined && !canInflate(coding)) {
    throw new GatewayError(
      'unsupported_media',
      `the Content-Encoding ${quote(coding)} is unknown; use gzip or deflate`,
    );
  }
  const collecting = collect(
    stream,
    new Collector(intake, Number(headers['content-length']) || undefined),
    cancellation,
  );
  return coding === undefined ? collecting : collecting.then((body) => inflated(body, coding, intake, cancellation));
}

const CUT_SHORT = new GatewayError('cancelled', 'the body did not arrive whole');

function collect(stream: Readable, collector: Collector, cancellation: Cancellation): Promise<Buffer> {
  // The listeners last as long as the connection holds the reply, and must not keep the body that long.
  let reading: { collector: Collector; body: Deferred<Buffer> } | undefined = { collector, body: deferred<Buffer>() };
  const fail = (error: unknown): void => {
    reading?.collector.drop();
    reading?.body.reject(error);
    reading = undefined;
  };
  const { promise } = reading.body;
  stream.on('data', (chunk: Buffer) => {
    try {
      reading?.collector.add(chunk);
      if (isSpent(chunk, reading?.collector, stream)) discard(chunk.buffer as ArrayBuffer);
    } catch (error) {
      fail(error);
    }
  });
  stream.on('end', () => {
    reading?.body.resolve(reading.collector.finish());
    reading = undefined;
  });
  stream.on('error', () => fail(CUT_SHORT));
  cancellation.onCancel(fail);
  return promise;
}

/**
 * Whether a piece of a long body is Node's own copy, which nothing needs any more. Left to the collector, the pieces
 * would double the body's memory and lead to a full collection.
 */
function isSpent(chunk: Buffer, collector: Collector | undefined, stream: Readable): boolean {
  const isOwn = chunk.length >= WORTH_FREEING && chunk.length === chunk.buffer.byteLength;
  return isOwn && stream instanceof IncomingMessage && (!collector || collector.length > chunk.length);
}

export async function compressed(reply: HttpReply, acceptEncoding: string): Promise<HttpReply> {
  const isWanted = lengthOf(reply) >= WORTH_COMPRESSING || Object.hasOwn(DEFLATERS, acceptEncoding);
  if (!isWanted || reply.headers['content-encoding'] !== undefined) return reply;
  const coding = new Negotiator({ headers: { 'accept-encoding': acceptEncoding } }).encoding([
    'gzip',
    'deflate',
    'identity',
  ]);
  if (coding !== 'gzip' && coding !== 'deflate') return reply;
  const body = await DEFLATERS[coding](wholeBody(reply), { level: 1 });
  return {
    status: reply.status,
    headers: { ...reply.headers, 'content-encoding': coding, vary: 'accept-encoding' },
    body,
  };
}
