import { lookup } from 'node:dns/promises';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { RemoteSettings } from '../config/backend-schema.js';

/** Where one replica listens. */
export interface Endpoint {
  /** As configured. */
  readonly url: URL;
  /** The `host:port` to connect to: the URL's own, or one of the addresses of its name. */
  readonly address: string;
  /** Present for an `https` or `grpcs` URL. */
  readonly tls?: { readonly ca?: Buffer; readonly cert?: Buffer; readonly key?: Buffer; readonly servername?: string };
}

/** The IP addresses of a host name. */
export type Resolver = (hostname: string) => Promise<readonly string[]>;

/** IPv4 where there is any, since a dual-stack host would otherwise count as two replicas. */
export const systemResolver: Resolver = async (hostname) => {
  const found = await lookup(hostname, { all: true });
  const preferred = found.some(({ family }) => family === 4) ? found.filter(({ family }) => family === 4) : found;
  return preferred.map(({ address }) => address);
};

export function endpointsOf({ url: urls, tls }: RemoteSettings): Endpoint[] {
  const read = (path: string | undefined) => (path === undefined ? undefined : readFileSync(path));
  return urls.map((text) => {
    const url = new URL(text);
    const secure = url.protocol.endsWith('s:');
    const servername = tls?.serverName ?? (isAddress(url.hostname) ? undefined : url.hostname);
    return {
      url,
      address: `${url.hostname}:${url.port || (secure ? 443 : 80)}`,
      tls: secure ? { ca: read(tls?.ca), cert: read(tls?.cert), key: read(tls?.key), servername } : undefined,
    };
  });
}

/** One endpoint for each address of the endpoint's name. It rejects where the name does not resolve. */
export async function expand(endpoint: Endpoint, resolve: Resolver): Promise<Endpoint[]> {
  const { hostname } = endpoint.url;
  if (isAddress(hostname) || hostname === 'localhost') return [endpoint];
  const port = endpoint.address.slice(hostname.length);
  return (await resolve(hostname)).map((ip) => ({ ...endpoint, address: (isIP(ip) === 6 ? `[${ip}]` : ip) + port }));
}

function isAddress(hostname: string): boolean {
  return hostname.startsWith('[') || isIP(hostname) !== 0;
}
