import { Cancellation } from '../../core/cancellation.js';
import type { Clock } from '../../core/clock.js';
import { GatewayError } from '../../core/errors.js';
import type { UnboundRequest } from '../../core/inference.js';
import type { Layer } from '../../core/service.js';

/** One time limit over everything below. When it passes, the caller is answered and the work is called off. */
export function deadline(timeoutMs: number, clock: Clock): Layer<UnboundRequest> {
  return (next) => (unbound, context) =>
    new Promise((resolve, reject) => {
      const now = clock.now();
      const limitMs = Math.min(timeoutMs, context.deadline - now);
      // A cancellation of its own, since a fallback carries on under the caller's.
      const cancellation = new Cancellation();
      const stopTimer = clock.after(limitMs, () => giveUp(timedOut(limitMs)));
      const fail = (error: unknown): void => {
        stopTimer();
        reject(error);
      };
      const giveUp = (reason: GatewayError): void => {
        fail(reason);
        cancellation.cancel(reason);
      };
      context.cancellation.onCancel(giveUp);
      next(unbound, { ...context, cancellation, deadline: now + limitMs }).then((response) => {
        stopTimer();
        resolve(response);
      }, fail);
    });
}

export function timedOut(limitMs: number): GatewayError {
  return new GatewayError('deadline', `the model did not answer within ${Math.round(limitMs)} ms`);
}
