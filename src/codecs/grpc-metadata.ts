import { Metadata } from '@grpc/grpc-js';
import { badRequest, quote } from '../core/errors.js';
import type { HttpHeaders } from '../core/message.js';

// gRPC's metadata as the headers that the rest of the gateway deals in. A `-bin` value is base64, as on the wire.

/** These belong to the transport. HTTP/2 refuses several of them outright. */
const RESERVED =
  /^(grpc-.*|content-(type|length)|te|host|connection|keep-alive|proxy-connection|transfer-encoding|upgrade)$/;

export function headerIn(metadata: Metadata): (name: string) => string | undefined {
  return (name) => {
    const values = metadata.get(name);
    if (values.length === 0) return undefined;
    return values.map((value) => (typeof value === 'string' ? value : value.toString('base64'))).join(', ');
  };
}

/** Refuses a header that metadata cannot hold, unless it is one that may be left out. */
export function toMetadata(headers: HttpHeaders, misfits: 'refuse' | 'drop'): Metadata {
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(headers)) {
    if (value === undefined || RESERVED.test(name)) continue;
    try {
      metadata.set(name, name.endsWith('-bin') ? Buffer.from(value, 'base64') : value);
    } catch {
      if (misfits === 'refuse') throw badRequest(`the header ${quote(name)} has characters that gRPC cannot carry`);
    }
  }
  return metadata;
}
