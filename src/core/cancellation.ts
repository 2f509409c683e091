import type { GatewayError } from './errors.js';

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

  /** Calls back at once if it is already cancelled. Listeners live as long as the call, so they need no removal. */
  onCancel(listener: Listener): void {
    if (this.reason) listener(this.reason);
    else this.#listeners.push(listener);
  }
}
