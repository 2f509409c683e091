import type { Trace } from '../core/service.js';

export interface RequestOutcome {
  readonly model: string;
  readonly protocol: string;
  readonly status: number;
}

/** Starts spans, and points a trace's context at the new one so that backend calls become its children. */
export interface Tracer {
  /** `trace` holds the caller's context, if it sent one. Returns the way to end the span. */
  request(trace: Trace): (outcome: RequestOutcome) => void;
  /** A shared call belongs to no one caller's trace, so its span is a root that links to each member's. */
  batch(model: string, rows: number, call: Trace, members: readonly Trace[]): () => void;
  /** A pipeline's step, as a child of the span that `trace` has. */
  step(pipeline: string, step: string, trace: Trace): (status: number) => void;
  close(): Promise<void>;
}

const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;

/** The caller's W3C trace context, if it is valid. Without a tracer it passes through unchanged. */
export function traceContextOf(
  header: (name: string) => string | undefined,
): Pick<Trace, 'traceparent' | 'tracestate'> {
  const traceparent = header('traceparent');
  if (traceparent === undefined || !TRACEPARENT.test(traceparent)) return {};
  const tracestate = header('tracestate');
  return {
    traceparent,
    tracestate: tracestate !== undefined && /^[ -~]{1,512}$/.test(tracestate) ? tracestate : undefined,
  };
}
