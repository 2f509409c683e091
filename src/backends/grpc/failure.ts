import { type StatusObject, status } from '@grpc/grpc-js';
import type { ErrorCode } from '../../core/errors.js';
import { badReply, GatewayError } from '../../core/errors.js';
import { upstreamError } from '../../protocols/shared/http/failure.js';

const FROM_BACKEND: Readonly<Partial<Record<status, ErrorCode>>> = {
  [status.INVALID_ARGUMENT]: 'bad_request',
  [status.FAILED_PRECONDITION]: 'bad_request',
  [status.OUT_OF_RANGE]: 'bad_request',
  [status.UNAUTHENTICATED]: 'unauthenticated',
  [status.PERMISSION_DENIED]: 'forbidden',
  [status.NOT_FOUND]: 'not_found',
  [status.UNIMPLEMENTED]: 'not_implemented',
  [status.RESOURCE_EXHAUSTED]: 'unavailable',
  [status.UNAVAILABLE]: 'unavailable',
  [status.DEADLINE_EXCEEDED]: 'deadline',
};

/** How every gRPC library words its size limit, which shares its status with overload. */
const TOO_LARGE = /message (after decompression )?(larger than max|that decompresses to)|exceeds maximum size/i;
/** How grpc-js words a stream that ended with no status from the server. */
const BROKEN_OFF = /^(Connection dropped|Received RST_STREAM|Call cancelled|Write error|(read|write) E[A-Z]+)/;

/**
 * A failed call to a backend as the gateway's error. grpc-js reports its own failures in the same form as the
 * server's, so they are told apart by what had arrived: `begun` says that the reply's headers had.
 */
export function failureOf({ code, details, metadata }: StatusObject, begun: boolean, maxBytes: number): GatewayError {
  const tooLarge = code === status.RESOURCE_EXHAUSTED && TOO_LARGE.test(details);
  if (tooLarge && begun) return badReply(`it is larger than maxReplySize, ${maxBytes} bytes`);

  // A status that comes in place of a reply brings the reply's headers with it.
  const isServers = begun
    ? !BROKEN_OFF.test(details)
    : String(metadata.get('content-type')).startsWith('application/grpc');
  if (isServers)
    return upstreamError(tooLarge ? 'too_large' : (FROM_BACKEND[code] ?? 'model_failed'), details || status[code]);
  if (code === status.DEADLINE_EXCEEDED) return new GatewayError('deadline', 'the backend did not answer in time');
  return unreachable(begun ? 'broke off its reply' : 'could not be reached', details);
}

/** The library's own text has the backend's address, which is not the caller's business. */
export function unreachable(stage: string, details: string): GatewayError {
  const reason = /\bE[A-Z]{4,}\b|certificate/.exec(details)?.[0] ?? 'no gRPC answer';
  return new GatewayError('unreachable', `the backend ${stage} (${reason})`, {
    retryable: true,
    cause: new Error(details),
  });
}
