import type { InferResponse, UnboundRequest } from '../../core/inference.js';
import { afterStream } from '../../core/message.js';
import type { Layer } from '../../core/service.js';
import type { Bounds } from '../bounds.js';

/** Counts a request among those that its model holds, or refuses it at once. */
export function admission({ admit }: Bounds): Layer<UnboundRequest> {
  return (next) => async (unbound, context) => {
    const admitted = admit(unbound.size);
    const leave = admitted instanceof Promise ? await admitted : admitted;
    let response: InferResponse | undefined;
    try {
      response = await next(unbound, context);
      return response;
    } finally {
      afterStream(response?.relay?.stream, leave);
    }
  };
}
