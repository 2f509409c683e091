import { GatewayError } from './errors.js';

export const GONE = new GatewayError('cancelled', 'the caller went away', { interrupted: true });

type Listener = (reason: GatewayError) => void;

/** Tells the layers below that nobody wants an answer any more. An AbortController costs too much to make per call. */
export class Cancellation {
  reason: GatewayError | undefined;
  #listeners: Listener[] = [];

  cancel(reason: GatewayError): void {
    if (this.reason) return;
    this.reason = reason;
    for (const listener of this.#listeners.splice(0)) listener(reason);
  }

  /** The call is over. Its listeners hold on to its tensors, and a transport may hold on to this for long. */
  forget(): void {
    this.#listeners = [];
  }

  /** Calls back at once if it is already cancelled. Listeners live as long as the call, so they need no removal. */
  onCancel(listener: Listener): void {
    if (this.reason) listener(this.reason);
    else this.#listeners.push(listener);
  }
}
