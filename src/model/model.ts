import type { Environment } from '../backends/environment.js';
import type { ModelSettings } from '../config/model-schema.js';
import type { ModelView } from '../core/catalog.js';
import { toGatewayError } from '../core/errors.js';
import type { UnboundRequest } from '../core/inference.js';
import type { Service } from '../core/service.js';
import type { BatchPolicy } from './batching/policy.js';
import { admission, type Load } from './layers/admission.js';
import { deadline } from './layers/deadline.js';
import { fallback } from './layers/fallback.js';
import { SHADOW_RESULTS, shadow } from './layers/shadow.js';
import { split } from './layers/split.js';

/** What runs a model's calls: a backend, or a split among other models. */
export interface ModelCore extends Pick<ModelView, 'signature' | 'ready'> {
  readonly service: Service<UnboundRequest>;
  /** The protocol of its backend, which decides the dialect on a shared path. */
  readonly protocol: string | undefined;
  readonly policy?: BatchPolicy;
  /** Stops holding calls back for larger batches. */
  drain(): void;
}

export interface Model extends ModelCore, ModelView {
  readonly settings: ModelSettings;
  readonly load: Load;
}

/** Wraps the layers that every model has around its core, from the inside out. */
export function assembleModel(
  name: string,
  settings: ModelSettings,
  core: ModelCore,
  modelOf: (name: string) => Model,
  { clock, metrics, random }: Environment,
): Model {
  const load = { requests: 0, bytes: 0 };
  let service = admission({ requests: settings.maxQueue, bytes: settings.maxQueueSize }, load)(core.service);
  service = deadline(settings.timeout, clock)(service);

  // Outside both, since a timeout and a full queue are two of the things that a fallback is for.
  const spare = settings.fallback === undefined ? undefined : modelOf(settings.fallback);
  if (spare) {
    const count = metrics.fallbacks.labels({ model: name, fallback: spare.name });
    count.inc(0);
    service = fallback(spare.service, () => count.inc())(service);
  }
  // Outermost, since it compares whatever the caller got.
  if (settings.shadow) {
    const { model: other, sample, tolerance } = settings.shadow;
    const count = (result: string, by = 1) => metrics.shadows.inc({ model: name, shadow: other, result }, by);
    for (const result of SHADOW_RESULTS) count(result, 0);
    service = shadow({ service: modelOf(other).service, sample, tolerance, clock, random, onResult: count })(service);
  }
  return {
    ...core,
    name,
    version: settings.version,
    settings,
    load,
    service,
    signature: (selector) =>
      core.signature(selector).catch((error: unknown) => {
        if (!spare || toGatewayError(error).status < 500) throw error;
        return spare.signature();
      }),
    ready: async (selector) => (await core.ready(selector)) || ((await spare?.ready()) ?? false),
  };
}

/** A split shows the signature and speaks the dialect of its largest share. */
export function splitModel(
  settings: ModelSettings,
  modelOf: (name: string) => Model,
  { random }: Environment,
): ModelCore {
  const shares = Object.entries(settings.split ?? {})
    .filter(([, weight]) => weight > 0)
    .map(([name, weight]) => ({ ...modelOf(name), weight }));
  const { protocol, signature } = shares.reduce((largest, share) => (share.weight > largest.weight ? share : largest));
  return {
    service: split(shares, settings.stickyHeader, random),
    protocol,
    signature,
    ready: async (selector) => (await Promise.all(shares.map(({ ready }) => ready(selector)))).every(Boolean),
    drain: () => undefined,
  };
}
