import type { Writable } from '../../../codecs/json/write.js';
import type { ModelView } from '../../../core/catalog.js';
import { badRequest, type ErrorCode, type GatewayError } from '../../../core/errors.js';
import type { HttpReply } from '../../../core/message.js';
import type { Lookup, LookupRoute } from '../../http.js';
import { jsonReply } from '../http/messages.js';

// The routes and errors that TorchServe, DJL and SageMaker's containers inherit from one ancestor.

const PAGE_SIZE = 100;

export const PING: LookupRoute = {
  methods: ['GET'],
  path: '/ping',
  open: true,
  answer: ({ accepting }) => jsonReply({ status: accepting ? 'Healthy' : 'Unhealthy' }, accepting ? 200 : 503),
};

/** `GET /models`: sorted by name, and paged by an offset. */
export function modelList(entry: (model: ModelView) => Writable | Promise<Writable>): LookupRoute {
  async function answer({ message, models }: Lookup): Promise<HttpReply> {
    const query = new URLSearchParams(message.query);
    const limit = Math.min(wholeNumber(query, 'limit') || PAGE_SIZE, PAGE_SIZE);
    const start = wholeNumber(query, 'next_page_token');
    const all = models().toSorted((a, b) => (a.name < b.name ? -1 : 1));
    const page = await Promise.all(all.slice(start, start + limit).map(entry));
    return jsonReply({ nextPageToken: start + limit < all.length ? String(start + limit) : undefined, models: page });
  }
  return { methods: ['GET'], path: '/models', answer };
}

function wholeNumber(query: URLSearchParams, name: string): number {
  const text = query.get(name) ?? '0';
  if (!/^\d+$/.test(text)) throw badRequest(`${name} must be a whole number, 0 or more`);
  return Number(text);
}

const EXCEPTIONS: Partial<Record<ErrorCode, string>> = {
  unauthenticated: 'InvalidKeyException',
  forbidden: 'InvalidKeyException',
  not_found: 'ModelNotFoundException',
  method_not_allowed: 'MethodNotAllowedException',
  rate_limited: 'ServiceUnavailableException',
  unavailable: 'ServiceUnavailableException',
};

export function exceptionReply({ code, status, message }: GatewayError): HttpReply {
  const type = EXCEPTIONS[code] ?? (status < 500 ? 'BadRequestException' : 'InternalServerException');
  return jsonReply({ code: status, type, message }, status);
}
