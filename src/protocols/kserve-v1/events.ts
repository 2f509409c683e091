import type { HttpRequest } from '../../core/message.js';

export function isCloudEvent({ headers }: HttpRequest): boolean {
  return headers['ce-specversion'] !== undefined || (headers['content-type']?.includes('cloudevents') ?? false);
}
