import type { Readable } from 'node:stream';

/** Header names are in lower case. */
export type HttpHeaders = Readonly<Record<string, string | undefined>>;

/** Looks a header up by such a name, on any transport. */
export type HeaderLookup = (name: string) => string | undefined;

export interface HttpMessage {
  readonly headers: HttpHeaders;
  /** Whole, and already inflated. */
  readonly body: Buffer;
  /** In a message that is to be sent, what follows `body`. Large tensors go this way, so as not to be copied. */
  readonly tail?: readonly Buffer[];
}

export interface HttpRequest extends HttpMessage {
  readonly method: string;
  readonly path: string;
  /** The text after `?`, still encoded. */
  readonly query?: string;
}

export interface HttpReply extends HttpMessage {
  readonly status: number;
  /** In place of the body: its pieces, as the backend sends them. The call lasts until this closes. */
  readonly stream?: Readable;
}

export const NO_BODY: Buffer = Buffer.alloc(0);

/** A Content-Type without its parameters, in lower case; empty where there is none. */
export function mediaTypeOf(contentType: string | undefined): string {
  return (contentType ?? '').split(';', 1)[0]!.trim().toLowerCase();
}

export function totalLength(parts: readonly Uint8Array[]): number {
  return parts.reduce((length, part) => length + part.length, 0);
}

export function lengthOf({ body, tail }: HttpMessage): number {
  return tail ? body.length + totalLength(tail) : body.length;
}

export function wholeBody({ body, tail }: HttpMessage): Buffer {
  return tail ? Buffer.concat([body, ...tail]) : body;
}

/** Undefined where none is kept. */
export function pickHeaders(
  headers: HttpHeaders,
  keep: (name: string) => boolean | undefined,
): HttpHeaders | undefined {
  let kept: Record<string, string | undefined> | undefined;
  for (const name in headers) {
    if (!keep(name)) continue;
    kept ??= {};
    kept[name] = headers[name];
  }
  return kept;
}

/** Does something once a reply is over, which is now unless it streams. */
export function afterStream(stream: Readable | undefined, task: () => void): void {
  if (stream && !stream.closed) stream.once('close', task);
  else task();
}
