import type { Cancellation } from './cancellation.js';
import type { InferRequest, InferResponse } from './inference.js';
import type { Account } from './memory/budget.js';

/** Notes that the layers take on a call's way, for its reply headers, log line and span. */
export interface Trace {
  readonly requestId: string;
  /** W3C trace context for the backend call. */
  traceparent?: string;
  tracestate?: string;
  /** The model that answered, after any split or fallback. */
  servedBy?: string;
  queueMs?: number;
  backendMs?: number;
  batchRows?: number;
  cache?: 'hit' | 'miss';
  /** A pipeline's steps that have run. */
  steps?: { readonly name: string; readonly ms: number }[];
}

export interface Context {
  readonly cancellation: Cancellation;
  /** Pays for what the call allocates. Work that can outlive its caller opens an account of its own. */
  readonly memory: Account;
  /** On the gateway's clock; Infinity until something sets one. */
  readonly deadline: number;
  /** The caller's headers, for the layers that the config points at one. */
  readonly header: (name: string) => string | undefined;
  /** The headers that go on to the backend. Calls share a batch or a cache entry only if these are equal. */
  readonly forwarded: Readonly<Record<string, string>>;
  /** Identifies the caller's API key; empty without one. */
  readonly scope: string;
  readonly trace: Trace;
}

export const NOT_FORWARDED: Context['forwarded'] = {};

/** For a call that one model makes of another. Of the caller's headers it sees only those that the first was given. */
export function nestedContext(context: Context, cancellation = context.cancellation): Context {
  const { memory, deadline, forwarded, scope, trace } = context;
  const { requestId, traceparent, tracestate } = trace;
  return {
    cancellation,
    memory,
    deadline,
    header: (name) => forwarded[name],
    forwarded: NOT_FORWARDED,
    scope,
    trace: { requestId, traceparent, tracestate },
  };
}

/** The call shape of every layer. Above the binding it takes an `UnboundRequest`, below it an `InferRequest`. */
export type Service<Request = InferRequest> = (request: Request, context: Context) => Promise<InferResponse>;

export type Layer<Request = InferRequest> = (next: Service<Request>) => Service<Request>;

/**
 * What a layer below the binding has to see of a request. Where none needs anything, a body may be relayed unparsed;
 * where none needs the values, its rows may stay the caller's own text.
 */
export type Need = 'nothing' | 'rows' | 'values';

export type BoundLayer = Layer & { readonly needs: Need };

export function needing(needs: Need, layer: Layer): BoundLayer {
  return Object.assign(layer, { needs });
}

/** The first layer is the outermost. */
export function stack<Request>(
  layers: readonly (Layer<Request> | undefined)[],
  core: Service<Request>,
): Service<Request> {
  return layers.reduceRight<Service<Request>>((next, layer) => layer?.(next) ?? next, core);
}
