import { Cancellation } from '../core/cancellation.js';
import { GatewayError, toGatewayError } from '../core/errors.js';
import type { HttpHeaders } from '../core/message.js';
import type { Readiness } from '../core/replica.js';
import type { Context } from '../core/service.js';

// What calls to a backend have in common, over HTTP and over gRPC.

/** For metadata, readiness and health checks. */
export const LOOKUP_TIMEOUT_MS = 3_000;

const TIMED_OUT = new GatewayError('deadline', 'the backend did not answer in time', { retryable: true });

export function asLookup<Reply>(
  call: (cancellation: Cancellation) => Promise<Reply>,
  timeoutMs = LOOKUP_TIMEOUT_MS,
): Promise<Reply> {
  const cancellation = new Cancellation();
  const timer = setTimeout(() => cancellation.cancel(TIMED_OUT), timeoutMs);
  return call(cancellation).finally(() => clearTimeout(timer));
}

export function callHeaders({ forwarded, trace }: Context): HttpHeaders {
  return {
    'x-request-id': trace.requestId,
    traceparent: trace.traceparent,
    tracestate: trace.tracestate,
    ...forwarded,
  };
}

/** A backend that refuses credentials blames the caller only if they were the caller's. */
export function ownFault(error: GatewayError, { forwarded }: Context): GatewayError {
  const refused = error.code === 'unauthenticated' || error.code === 'forbidden';
  if (!refused || Object.keys(forwarded).length > 0) return error;
  return new GatewayError('unreachable', "the backend refused the gateway's credentials");
}

/** What a readiness check comes to. `failure` gives the last refusal that it met, which it may have swallowed. */
export async function readinessOf(
  check: Promise<boolean>,
  failure: () => GatewayError | undefined,
): Promise<Readiness[]> {
  const outcome = await check.catch(toGatewayError);
  const error = outcome instanceof GatewayError ? outcome : failure();
  const isRefused = error?.code === 'unauthenticated' || error?.code === 'forbidden';
  const fault = isRefused
    ? "it refuses the gateway's credentials"
    : (error?.message ?? 'it says that the model is not ready');
  return [{ replica: '', fault: outcome === true ? undefined : fault }];
}
