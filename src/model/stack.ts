import { readFileSync } from 'node:fs';
import type { Environment } from '../backends/environment.js';
import type { Upstream } from '../backends/upstream.js';
import type { ModelSettings } from '../config/model-schema.js';
import { ConfigError, suggest } from '../config/problems.js';
import { messageOf } from '../core/errors.js';
import type { UnboundRequest } from '../core/inference.js';
import type { Layer, Service } from '../core/service.js';
import { Batcher } from './batching/batcher.js';
import { AdaptivePolicy } from './batching/controller/adaptive.js';
import { cut, NO_LIMITS } from './batching/cut.js';
import { FLAW_TEXT } from './batching/evidence.js';
import { padLengths, padRows } from './batching/padding.js';
import type { BatchObserver } from './batching/runner.js';
import { bind, selectorOf } from './binding/layer.js';
import { parseLabels, type Ranking } from './binding/ranking.js';
import { Signatures } from './binding/signatures.js';
import { CACHE_RESULTS, cache } from './layers/cache.js';
import type { ModelCore } from './model.js';

/** The layers of a model that has a backend, from the backend outward. */
export function backendModel(name: string, settings: ModelSettings, upstream: Upstream, env: Environment): ModelCore {
  const { traits, replica } = upstream;
  const { batching } = settings;
  const { clock, metrics } = env;
  const upstreamName = settings.upstreamModel ?? name;
  checkForm(name, settings, upstream);

  // Retry and balancing are inside the replica, below the batcher: a failed batch is resent once, not once per caller.
  let service = timed(name, env)(replica.infer);
  if (batching?.fixedRows) service = padRows(batching.fixedRows)(service);
  const policy =
    batching &&
    new AdaptivePolicy({
      maxWaitMs: batching.maxWait,
      targetLatencyMs: batching.targetLatency,
      maxInFlight: batching.maxInFlight,
    });
  const batcher = policy && new Batcher(service, { ...batching, policy, clock, observer: batchObserver(name, env) });
  // Above the batcher, so that a request's last, short piece can share a call.
  service = cut(batching ?? NO_LIMITS)(batcher?.submit ?? service);
  if (batching?.padding) service = padLengths(batching.padding)(service);
  // Below the binding, so that one entry serves every protocol.
  if (settings.cache) {
    for (const result of CACHE_RESULTS) metrics.cacheRequests.inc({ model: name, result }, 0);
    service = cache(settings.cache, clock, (result) => metrics.cacheRequests.inc({ model: name, result }))(service);
  }
  const signatures = new Signatures(settings, (selector) => replica.describe(upstreamName, selector), clock);
  const options = { name, settings, traits, signatures, ranking: rankingOf(name, settings) };
  const forwardHeaders = 'forwardHeaders' in upstream.settings ? upstream.settings.forwardHeaders : [];

  return {
    service: entry(name, forwardHeaders)(bind(options, service)),
    protocol: traits.protocol,
    policy,
    signature: async (selector = {}) => signatures.get(selectorOf(selector, options)),
    ready: async (selector = {}) => replica.ready(upstreamName, selectorOf(selector, options)),
    drain: () => batcher?.drain(),
  };
}

/** Notes who answers, and picks out the caller's headers that this backend may see. */
function entry(name: string, forwardHeaders: readonly string[]): Layer<UnboundRequest> {
  return (next) => (unbound, context) => {
    context.trace.servedBy = name;
    if (forwardHeaders.length === 0) return next(unbound, context);
    const sent = forwardHeaders.map((header) => [header, context.header(header)] as const);
    const forwarded = Object.fromEntries(sent.filter((pair): pair is [string, string] => pair[1] !== undefined));
    return next(unbound, { ...context, forwarded });
  };
}

function timed(model: string, { clock, metrics }: Environment): Layer {
  const seconds = metrics.backendSeconds.labels({ model });
  return (next): Service =>
    async (request, context) => {
      const startedAt = clock.now();
      try {
        return await next(request, context);
      } finally {
        context.trace.backendMs = clock.now() - startedAt;
        seconds.observe(context.trace.backendMs / 1000);
      }
    };
}

function batchObserver(model: string, { metrics, log, tracer }: Environment): BatchObserver {
  const batchRows = metrics.batchRows.labels({ model });
  const queueSeconds = metrics.queueSeconds.labels({ model });
  return {
    sending(reason, rows, call, members) {
      metrics.batches.inc({ model, reason });
      batchRows.observe(rows);
      return members.length > 1 ? tracer?.batch(model, rows, call, members) : undefined;
    },
    queued: (ms) => queueSeconds.observe(ms / 1000),
    paused(flaw) {
      metrics.batchPauses.inc({ model, reason: flaw });
      log.warn({ model, reason: flaw }, `such calls run alone for a while: ${FLAW_TEXT[flaw]}`);
    },
  };
}

function checkForm(name: string, { sendAs }: ModelSettings, { traits: { forms = [] }, settings }: Upstream): void {
  if (sendAs === undefined || forms.includes(sendAs)) return;
  const message = `a ${settings.type} backend has no such form${suggest(sendAs, forms)}`;
  throw new ConfigError([{ path: ['models', name, 'sendAs'], message }]);
}

function rankingOf(name: string, { labels, softmax }: ModelSettings): Ranking {
  if (labels === undefined) return { softmax };
  try {
    return { softmax, labels: parseLabels(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(labels))) };
  } catch (error) {
    throw new ConfigError([{ path: ['models', name, 'labels'], message: messageOf(error) }]);
  }
}
