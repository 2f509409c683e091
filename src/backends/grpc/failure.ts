import type { GrpcStatus, StatusName } from '../../codecs/grpc/status.js';
import { type ErrorCode, GatewayError } from '../../core/errors.js';
import { upstreamError } from '../../protocols/shared/http/failure.js';

const FROM_BACKEND: Readonly<Partial<Record<StatusName, ErrorCode>>> = {
  INVALID_ARGUMENT: 'bad_request',
  FAILED_PRECONDITION: 'bad_request',
  OUT_OF_RANGE: 'bad_request',
  UNAUTHENTICATED: 'unauthenticated',
  PERMISSION_DENIED: 'forbidden',
  NOT_FOUND: 'not_found',
  UNIMPLEMENTED: 'not_implemented',
  RESOURCE_EXHAUSTED: 'unavailable',
  UNAVAILABLE: 'unavailable',
  DEADLINE_EXCEEDED: 'deadline',
};

/** How every gRPC library words its size limit, which shares its status with overload. */
const TOO_LARGE = /message (after decompression )?(larger than max|that decompresses to)|exceeds maximum size/i;

export function failureOf({ name, details }: GrpcStatus): GatewayError {
  const isTooLarge = name === 'RESOURCE_EXHAUSTED' && TOO_LARGE.test(details);
  return upstreamError(isTooLarge ? 'too_large' : (FROM_BACKEND[name] ?? 'model_failed'), details || name);
}

/** The cause's own text has the backend's address, which is not the caller's business. */
export function unreachable(stage: string, cause?: NodeJS.ErrnoException): GatewayError {
  const reason = /^E[A-Z]{4,}\b|certificate/.exec(`${cause?.code} ${cause?.message}`)?.[0] ?? 'no gRPC answer';
  return new GatewayError('unreachable', `the backend ${stage} (${reason})`, { retryable: true, cause });
}
