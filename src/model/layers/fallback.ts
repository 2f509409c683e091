import { GatewayError } from '../../core/errors.js';
import { arrivedStateful, type UnboundRequest } from '../../core/inference.js';
import type { Layer, Service } from '../../core/service.js';

/** Lets another model answer when this one fails, is overloaded or runs out of time. */
export function fallback(other: Service<UnboundRequest>, onFallback: () => void): Layer<UnboundRequest> {
  return (next) => (unbound, context) =>
    next(unbound, context).catch(async (error: unknown) => {
      const isBackendsFault = error instanceof GatewayError && [502, 503, 504].includes(error.status);
      if (!isBackendsFault || context.cancellation.reason || (await arrivedStateful(unbound))) throw error;
      onFallback();
      // A version names one of the first model's own.
      return other({ ...unbound, version: undefined, label: undefined }, context);
    });
}
