import type { ModelSettings } from '../config/model-schema.js';
import { Turnstile } from '../core/concurrency.js';
import { GatewayError } from '../core/errors.js';
import type { Replica, Send } from '../core/replica.js';

/** What one model holds right now. */
export interface Load {
  requests: number;
  bytes: number;
}

type Leave = () => void;

/** The limits on one model. They hold for the whole process, so a model on another thread uses the main thread's. */
export interface Bounds {
  readonly load: Readonly<Load>;
  /** Takes a place in the queue, waiting or running, or throws a 503. */
  admit(bytes: number): Leave | Promise<Leave>;
  /** Whether it would refuse any request now. */
  isFull(): boolean;
  /** The only way to its backend. */
  readonly send: Send;
}

export function boundsOf(settings: ModelSettings, replica: Replica | undefined): Bounds {
  const { maxQueue, maxQueueSize, batching, timeout } = settings;
  const load = { requests: 0, bytes: 0 };
  // Made once: a stack trace per refusal would make shedding the dearest thing to do under overload.
  const [tooMany, tooLarge] = ['maxQueue', 'maxQueueSize'].map(
    (key) => new GatewayError('unavailable', `the model's queue is full (${key}); try again shortly`),
  );
  const turnstile = batching && new Turnstile(batching.maxInFlight);
  const send: Send = (parcel, context) => replica!.send(parcel, context, timeout);
  const inTurn: Send = turnstile
    ? (parcel, context) => turnstile.run(context.cancellation, () => send(parcel, context))
    : send;

  return {
    load,
    admit(bytes) {
      if (load.requests >= maxQueue) throw tooMany;
      if (load.requests > 0 && load.bytes + bytes > maxQueueSize) throw tooLarge;
      load.requests++;
      load.bytes += bytes;
      return () => {
        load.requests--;
        load.bytes -= bytes;
      };
    },
    isFull: () => load.requests >= maxQueue || load.bytes >= maxQueueSize,
    async send(parcel, context) {
      context.memory.take(parcel.bytes);
      try {
        return await inTurn(parcel, context);
      } finally {
        context.memory.give(parcel.bytes);
      }
    },
  };
}
