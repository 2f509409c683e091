import { GatewayError } from '../../core/errors.js';
import type { UnboundRequest } from '../../core/inference.js';
import type { Layer } from '../../core/service.js';

/** What one model holds right now. */
export interface Load {
  requests: number;
  bytes: number;
}

/** Bounds the requests that a model holds, waiting or running, by count and by bytes. The rest are refused at once. */
export function admission(limit: Readonly<Load>, load: Load): Layer<UnboundRequest> {
  // Made once: a stack trace per refusal would make shedding the dearest thing to do under overload.
  const full = new GatewayError('unavailable', "the model's queue is full; try again shortly");
  return (next) => async (unbound, context) => {
    const { size } = unbound;
    if (load.requests >= limit.requests || (load.requests > 0 && load.bytes + size > limit.bytes)) throw full;
    load.requests++;
    load.bytes += size;
    try {
      return await next(unbound, context);
    } finally {
      load.requests--;
      load.bytes -= size;
    }
  };
}
