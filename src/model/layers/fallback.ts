import { GatewayError } from '../../core/errors.js';
import { arrivedStateful, type Incoming } from '../../core/inference.js';
import type { Layer, Service } from '../../core/service.js';

/** Lets another model answer when this one fails, is overloaded or runs out of time. */
export function fallback(other: Service<Incoming>, onFallback: () => void): Layer<Incoming> {
  return (next) => (incoming, context) =>
    next(incoming, context).catch(async (error: unknown) => {
      const isBackendsFault = error instanceof GatewayError && [502, 503, 504].includes(error.status);
      if (!isBackendsFault || context.cancellation.reason || (await arrivedStateful(incoming))) throw error;
      onFallback();
      // A version names one of the first model's own.
      return other({ ...incoming, version: undefined, label: undefined }, context);
    });
}
