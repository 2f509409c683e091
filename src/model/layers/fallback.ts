import { GatewayError } from '../../core/errors.js';
import { arrivedStateful, type UnboundRequest } from '../../core/inference.js';
import type { Layer } from '../../core/service.js';
import type { Model } from '../model.js';

/** Lets another model answer when this one fails, is overloaded or runs out of time. */
export function fallback(other: Pick<Model, 'name' | 'service'>, onFallback: () => void): Layer<UnboundRequest> {
  return (next) => (unbound, context) =>
    next(unbound, context).catch(async (error: unknown) => {
      const isBackendsFault = error instanceof GatewayError && [502, 503, 504].includes(error.status);
      if (!isBackendsFault || context.cancellation.reason || (await arrivedStateful(unbound))) throw error;
      onFallback();
      context.trace.servedBy = other.name;
      // A version names one of the first model's own.
      return other.service({ ...unbound, version: undefined, label: undefined }, context);
    });
}
