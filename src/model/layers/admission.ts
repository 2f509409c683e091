import type { InferResponse, UnboundRequest } from '../../core/inference.js';
import { afterStream } from '../../core/message.js';
import type { Layer } from '../../core/service.js';
import type { Bounds } from '../bounds.js';

/** Counts a request among those that its model holds, or refuses it at once. */
export function admission({ admit }: Bounds): Layer<UnboundRequest> {
  return (next) => (unbound, context) => {
    const run = (leave: () => void): Promise<InferResponse> => {
      const answer = next(unbound, context);
      answer.then(({ relay }) => afterStream(relay?.stream, leave), leave);
      return answer;
    };
    try {
      const admitted = admit(unbound.size);
      return admitted instanceof Promise ? admitted.then(run) : run(admitted);
    } catch (error) {
      return Promise.reject(error);
    }
  };
}
