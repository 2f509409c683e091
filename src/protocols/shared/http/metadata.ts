import type { z } from 'zod';
import type { Selector } from '../../../core/signature.js';
import type { Get } from '../../http.js';
import { failureOf } from './failure.js';

/**
 * Fetches a metadata document. Many servers have none, or one of another shape, and that gives undefined.
 * It rejects where asking again later may tell more, and where a version that was asked for does not exist.
 */
export async function readMetadata<Schema extends z.ZodType>(
  get: Get,
  path: string,
  schema: Schema,
  { version, label }: Selector = {},
): Promise<z.output<Schema> | undefined> {
  const reply = await get(path);
  const versionMissing = (version ?? label) !== undefined && [400, 404].includes(reply.status);
  if (versionMissing || [429, 502, 503, 504].includes(reply.status)) throw failureOf(reply, [['error']]);
  if (reply.status !== 200) return undefined;
  try {
    return schema.parse(JSON.parse(reply.body.toString()));
  } catch {
    return undefined;
  }
}
