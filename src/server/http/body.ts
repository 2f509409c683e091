import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { deflate, gzip } from 'node:zlib';
import Negotiator from 'negotiator';
import { canInflate, codingOf, inflated } from '../../codecs/compression.js';
import { GatewayError, quote } from '../../core/errors.js';
import { type HttpHeaders, type HttpReply, joinChunks, lengthOf, wholeBody } from '../../core/message.js';

const DEFLATERS = { gzip: promisify(gzip), deflate: promisify(deflate) };

/** A smaller reply is compressed only for a caller that asks for one coding by name. */
const WORTH_COMPRESSING = 1024;

/** Reads request bodies. No model's queue counts a body until it is whole, so the unfinished ones share a bound here. */
export class BodyReader {
  #unfinishedBytes = 0;

  read(stream: Readable, headers: HttpHeaders, maxBytes: number): Promise<Buffer> {
    if (Number(headers['content-length']) > maxBytes) return Promise.reject(tooLarge(maxBytes));
    const coding = codingOf(headers);
    return coding === undefined ? this.#collect(stream, maxBytes) : this.#inflate(stream, coding, maxBytes);
  }

  async #inflate(stream: Readable, coding: string, maxBytes: number): Promise<Buffer> {
    if (!canInflate(coding)) {
      throw new GatewayError(
        'unsupported_media',
        `the Content-Encoding ${quote(coding)} is unknown; use gzip or deflate`,
      );
    }
    const body = await inflated(await this.#collect(stream, maxBytes), coding, maxBytes);
    if (!body) throw tooLarge(maxBytes);
    return body;
  }

  #collect(stream: Readable, maxBytes: number): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      let chunks: Buffer[] | undefined = [];
      let size = 0;
      const finish = (error?: GatewayError): void => {
        if (!chunks) return;
        this.#unfinishedBytes -= size;
        if (error) reject(error);
        else resolve(joinChunks(chunks, size));
        chunks = undefined;
      };
      stream.on('data', (chunk: Buffer) => {
        if (!chunks) return;
        chunks.push(chunk);
        size += chunk.length;
        this.#unfinishedBytes += chunk.length;
        if (size > maxBytes) finish(tooLarge(maxBytes));
        // Small requests always get through, so that large uploads cannot shut out the other callers.
        else if (size > 2 ** 16 && this.#unfinishedBytes > Math.max(4 * maxBytes, 2 ** 28)) {
          finish(new GatewayError('unavailable', 'too many large bodies are arriving at once; try again shortly'));
        }
      });
      stream.on('end', () => finish());
      stream.on('error', () => finish(new GatewayError('cancelled', 'the body did not arrive whole')));
    });
  }
}

function tooLarge(maxBytes: number): GatewayError {
  return new GatewayError('too_large', `the body is larger than the limit of ${maxBytes} bytes (server.maxBodySize)`);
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
