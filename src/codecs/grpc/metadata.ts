import { badRequest, quote } from '../../core/errors.js';
import type { HttpHeaders } from '../../core/message.js';

// gRPC's metadata is HTTP/2's headers. A `-bin` value stays base64, as on the wire.

/** These belong to the transport. HTTP/2 refuses several of them outright. */
const RESERVED =
  /^(grpc-.*|content-(type|length)|te|host|connection|keep-alive|proxy-connection|transfer-encoding|upgrade|http2-settings)$/;

export const CONTENT_TYPE = 'application/grpc';
export const CODINGS = 'identity,deflate,gzip';

/** Refuses a header that metadata cannot hold, unless it is one that may be left out. */
export function toMetadata(headers: HttpHeaders, misfits: 'refuse' | 'drop'): Record<string, string> {
  const metadata: Record<string, string> = {};
  for (const name in headers) {
    const value = headers[name];
    if (value === undefined || RESERVED.test(name)) continue;
    if (/^[\w.-]+$/.test(name) && /^[ -~]*$/.test(value)) metadata[name] = value;
    else if (misfits === 'refuse') throw badRequest(`the header ${quote(name)} has characters that gRPC cannot carry`);
  }
  return metadata;
}

const UNIT_MS: Readonly<Record<string, number>> = { H: 3_600_000, M: 60_000, S: 1000, m: 1, u: 1e-3, n: 1e-6 };

/** Reads `grpc-timeout`. Infinity where there is none. */
export function timeoutMsOf(header: string | undefined): number {
  const [, count, unit] = /^(\d{1,8})([HMSmun])$/.exec(header ?? '') ?? [];
  return unit ? Number(count) * UNIT_MS[unit]! : Infinity;
}

/** It has room for eight digits. */
export function timeoutHeader(ms: number): string {
  return ms < 1e8 - 1 ? `${Math.max(1, Math.ceil(ms))}m` : `${Math.min(Math.ceil(ms / 1000), 1e8 - 1)}S`;
}
