import { type StatusObject, status } from '@grpc/grpc-js';
import { toMetadata } from '../../codecs/grpc-metadata.js';
import type { GatewayError } from '../../core/errors.js';
import type { HttpHeaders } from '../../core/message.js';

const BY_HTTP_STATUS: Readonly<Record<number, status>> = {
  400: status.INVALID_ARGUMENT,
  401: status.UNAUTHENTICATED,
  403: status.PERMISSION_DENIED,
  404: status.NOT_FOUND,
  405: status.UNIMPLEMENTED,
  408: status.DEADLINE_EXCEEDED,
  413: status.RESOURCE_EXHAUSTED,
  415: status.INVALID_ARGUMENT,
  429: status.RESOURCE_EXHAUSTED,
  499: status.CANCELLED,
  501: status.UNIMPLEMENTED,
  503: status.UNAVAILABLE,
  504: status.DEADLINE_EXCEEDED,
};

/** Percent-encoding may triple it, and clients refuse trailers past 8 KiB. */
const MAX_DETAILS_BYTES = 2_000;

/** An error as a caller gets it. */
export function statusOf(error: GatewayError, headers: HttpHeaders = {}): StatusObject {
  return {
    code: error.code === 'unreachable' ? status.UNAVAILABLE : (BY_HTTP_STATUS[error.status] ?? status.INTERNAL),
    details: Buffer.from(error.message).toString('utf8', 0, MAX_DETAILS_BYTES),
    metadata: toMetadata({ ...headers, 'retry-after': error.retryAfterSeconds?.toString() }, 'drop'),
  };
}
