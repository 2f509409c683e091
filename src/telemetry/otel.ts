import { trace as api, ROOT_CONTEXT, type Span, type SpanContext, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import {
  BasicTracerProvider,
  BatchSpanProcessor,
  ParentBasedSampler,
  type Sampler,
  SamplingDecision,
  TraceIdRatioBasedSampler,
} from '@opentelemetry/sdk-trace-base';
import type { Settings } from '../config/schema.js';
import type { Trace } from '../core/service.js';
import { VERSION } from '../core/version.js';
import type { Tracer } from './tracer.js';

/** Exports spans over OTLP/HTTP. This module is loaded only where the config asks for tracing. */
export function otelTracer({ endpoint, headers, sample, serviceName }: NonNullable<Settings['tracing']>): Tracer {
  const provider = new BasicTracerProvider({
    resource: resourceFromAttributes({ 'service.name': serviceName, 'service.version': VERSION }),
    sampler: followingLinks(new ParentBasedSampler({ root: new TraceIdRatioBasedSampler(sample) })),
    spanLimits: { linkCountLimit: 1024 },
    spanProcessors: [
      new BatchSpanProcessor(new OTLPTraceExporter({ url: endpoint, headers }), { scheduledDelayMillis: 1000 }),
    ],
  });
  const tracer = provider.getTracer('tensorgate', VERSION);

  return {
    request(trace) {
      const span = enter(tracer.startSpan('infer', { kind: SpanKind.SERVER }, parentOf(trace)), trace);
      return ({ model, protocol, status }) => {
        span.updateName(`infer ${model}`).setAttributes({
          'http.response.status_code': status,
          'tensorgate.model': model,
          'tensorgate.protocol': protocol,
          'tensorgate.request_id': trace.requestId,
          'tensorgate.served_by': trace.servedBy,
          'tensorgate.cache': trace.cache,
          'tensorgate.batch_rows': trace.batchRows,
          'tensorgate.queue_ms': trace.queueMs,
          'tensorgate.backend_ms': trace.backendMs,
        });
        if (status >= 500) span.setStatus({ code: SpanStatusCode.ERROR });
        span.end();
      };
    },

    batch(model, rows, call, members) {
      const links = members.flatMap((member) => spanContextOf(member) ?? []).map((context) => ({ context }));
      const attributes = { 'tensorgate.model': model, 'tensorgate.batch_rows': rows };
      const span = enter(
        tracer.startSpan(`batch ${model}`, { kind: SpanKind.CLIENT, links, attributes }, ROOT_CONTEXT),
        call,
      );
      return () => span.end();
    },

    step(pipeline, step, trace) {
      const attributes = { 'tensorgate.model': pipeline, 'tensorgate.step': step };
      const span = enter(tracer.startSpan(`step ${step}`, { attributes }, parentOf(trace)), trace);
      return (status) => {
        span.setAttributes({ 'http.response.status_code': status, 'tensorgate.served_by': trace.servedBy });
        if (status >= 500) span.setStatus({ code: SpanStatusCode.ERROR });
        span.end();
      };
    },

    // A collector that is down is no reason to fail a shutdown.
    close: () => provider.shutdown().catch(() => undefined),
  };
}

/** A span with links is kept exactly when one of the linked spans is. */
function followingLinks(other: Sampler): Sampler {
  return {
    shouldSample(...parameters) {
      const links = parameters[5];
      if (links.length === 0) return other.shouldSample(...parameters);
      const sampled = links.some(({ context }) => context.traceFlags & 1);
      return { decision: sampled ? SamplingDecision.RECORD_AND_SAMPLED : SamplingDecision.NOT_RECORD };
    },
  };
}

function parentOf(trace: Trace) {
  const parent = spanContextOf(trace);
  return parent ? api.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
}

function spanContextOf({ traceparent }: Trace): SpanContext | undefined {
  if (traceparent === undefined) return undefined;
  const [, traceId, spanId, flags] = traceparent.split('-') as [string, string, string, string];
  return { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
}

function enter(span: Span, trace: Trace): Span {
  const { traceId, spanId, traceFlags } = span.spanContext();
  trace.traceparent = `00-${traceId}-${spanId}-0${traceFlags & 1}`;
  return span;
}
