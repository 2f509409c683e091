import type { UnboundRequest } from '../../core/inference.js';
import type { Layer } from '../../core/service.js';
import type { Bounds } from '../bounds.js';

/** Counts a request among those that its model holds, or refuses it at once. */
export function admission({ admit }: Bounds): Layer<UnboundRequest> {
  return (next) => async (unbound, context) => {
    const admitted = admit(unbound.size);
    const leave = admitted instanceof Promise ? await admitted : admitted;
    try {
      return await next(unbound, context);
    } finally {
      leave();
    }
  };
}
