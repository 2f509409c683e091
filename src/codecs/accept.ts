import Negotiator from 'negotiator';
import { GatewayError, quote } from '../core/errors.js';

/** The offered type that the caller likes best. Where it has no preference, the earlier offer wins. */
export function chooseMediaType(accept: string | undefined, offered: readonly string[]): string {
  if (!accept?.trim()) return offered[0]!;
  // Offers have no parameters, so a range such as `application/json; charset=utf-8` would match none of them.
  const ranges = accept.replace(/;(?!\s*q=)(?:"[^"]*"|[^;,])*/gi, '');
  const chosen = new Negotiator({ headers: { accept: ranges } }).mediaType([...offered]);
  if (chosen) return chosen;
  throw new GatewayError('unsupported_media', `cannot answer as ${quote(accept)}; accept one of ${offered.join(', ')}`);
}
