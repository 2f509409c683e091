import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../backends/environment.js';
import type { Upstream } from '../backends/upstream.js';
import { dependenciesOf } from '../config/links.js';
import type { ModelSettings } from '../config/model-schema.js';
import type { ControlOrder } from '../core/catalog.js';
import { GatewayError, toGatewayError } from '../core/errors.js';
import type { BoundLayer } from '../core/service.js';
import { stack } from '../core/service.js';
import type { Selector } from '../core/signature.js';
import { NO_SIGNATURE } from '../core/signature.js';
import { Batcher } from './batching/batcher.js';
import { AdaptivePolicy } from './batching/controller/adaptive.js';
import type { CostModel } from './batching/controller/cost-model.js';
import { cut, NO_LIMITS } from './batching/cut.js';
import { BY_ROWS } from './batching/packing.js';
import { padLengths, padRows } from './batching/padding.js';
import { bind } from './binding/layer.js';
import { withClasses } from './binding/ranking.js';
import { selectorOf } from './binding/selector.js';
import {
  checkDefaults,
  checkForm,
  rankingOf,
  softmaxWarner,
  warnOfSharedScale,
  withOutputLabels,
} from './binding/settings.js';
import { mergeSignature, Signatures } from './binding/signatures.js';
import type { Bounds } from './bounds.js';
import { boundsOf } from './bounds.js';
import type { Face } from './face.js';
import { folderFacts } from './folder/index.js';
import { admission } from './layers/admission.js';
import { Afterwards } from './layers/afterwards.js';
import { cache } from './layers/cache.js';
import { deadline } from './layers/deadline.js';
import { entry } from './layers/entry.js';
import { fallback } from './layers/fallback.js';
import { split } from './layers/split.js';
import { withVersions } from './layers/versions.js';
import type { Model, ModelCore } from './model.js';
import { batchObserver, cacheCounter, fallbackCounter, timed } from './observers.js';
import { pipelineOf } from './pipeline/index.js';
import { choresOf } from './records/chores.js';
import { type Entry, Records } from './records/index.js';
import { textModel } from './text/index.js';

// A request's path through a model, from top to bottom.

const NO_CONTROL = new GatewayError('forbidden', 'loading and unloading need a V2 backend with `modelControl: true`');

/** A chore may be waiting for another model, which a reload or an exit does not. */
const CLOSE_WAIT_MS = 1_000;

export interface MainThread {
  readonly bounds: Bounds;
  take(entry: Entry): void;
}

export interface Parts {
  readonly env: Environment;
  /** Absent for a split or a pipeline. */
  readonly upstream: Upstream | undefined;
  modelOf(name: string): Model;
  /** What the same model has on the main thread. */
  readonly main?: MainThread;
  /** What the batcher of the model's former config has learned of the same backend. */
  readonly costs?: CostModel;
  /** Takes the batcher's place, for `check`, which decides for itself who shares a call. */
  readonly batcher?: BoundLayer;
}

export function assembleModel(name: string, given: ModelSettings, parts: Parts): Model {
  const settings = withOutputLabels(name, given);
  const { env, upstream, modelOf } = parts;
  const { clock } = env;
  const bounds = parts.main?.bounds ?? boundsOf(settings, upstream?.replica);
  const core = upstream
    ? backendCore(name, settings, upstream, bounds, parts)
    : settings.pipeline
      ? pipelineCore(name, settings, parts)
      : splitCore(settings, parts);
  const spare = settings.fallback === undefined ? undefined : modelOf(settings.fallback);
  const records = parts.main ? undefined : new Records(name, settings, modelOf, env);
  const chores = choresOf(name, settings, () => own.signature(), modelOf, parts.main ?? records!, env);
  const afterwards = chores.map((chore) => new Afterwards(chore, env));

  const layers = [
    // Outermost, since a shadow, a capture and a monitor are about whatever the caller got.
    ...afterwards.map(({ layer }) => layer),
    // Outside the next two, since a timeout and a full queue are among the things that a fallback is for.
    spare && fallback(spare, fallbackCounter(name, spare.name, env)),
    deadline(settings.timeout, clock),
    admission(bounds),
  ];

  const own: Pick<Model, 'service' | 'signature' | 'ready'> = {
    service: stack(layers, core.service),
    signature: (selector) =>
      core.signature(selector).catch((error: unknown) => {
        if (!spare || toGatewayError(error).status < 500) throw error;
        return spare.signature();
      }),
    ready: async (selector) => (!bounds.isFull() && (await core.ready(selector))) || ((await spare?.ready()) ?? false),
  };
  const versions = new Map(
    Object.entries(settings.versions ?? {}).map(([version, other]) => [version, modelOf(other)]),
  );
  return {
    ...core,
    ...(settings.versions ? withVersions(own, settings.version, versions) : own),
    name,
    version: settings.version,
    settings,
    bounds,
    load: bounds.load,
    identity: upstream?.identity,
    records,
    async close() {
      const pending = afterwards.flatMap(({ start }) => [...start()]);
      if (pending.length > 0)
        await Promise.race([Promise.all(pending), sleep(CLOSE_WAIT_MS, undefined, { ref: false })]);
      await records?.close();
    },
    headers: [...new Set([...core.headers, ...dependenciesOf(settings).flatMap((other) => modelOf(other).headers)])],
    statistics: () => env.metrics.statistics.of(name),
    control: core.control ?? (() => Promise.reject(NO_CONTROL)),
  };
}

function backendCore(name: string, given: ModelSettings, upstream: Upstream, bounds: Bounds, parts: Parts): ModelCore {
  checkForm(name, given, upstream);
  checkDefaults(name, given);
  const { env } = parts;
  const { clock } = env;
  const { replica } = upstream;
  const { recipe, image = given.image, classes } = folderFacts(name, given, upstream.traits);
  const settings = { ...given, image };
  const { upstreamModel = name } = settings;
  const warn = softmaxWarner(name, settings, env.log);
  const known = mergeSignature(settings, upstream.signature ?? { ...NO_SIGNATURE, advisory: true });
  warn(known);
  warnOfSharedScale(name, settings, upstream, env.log);

  const describe = async (selector: Selector) => withClasses(await replica.describe(upstreamModel, selector), classes);
  const backend: Face = {
    known,
    binding: {
      name,
      settings,
      ranking: rankingOf(name, settings),
      traits: upstream.traits,
      signatures: new Signatures(settings, describe, clock, warn),
    },
    // The call is written, once. `maxInFlight`, retry and balancing deal in its bytes.
    service: timed(name, env)(upstream.speak(bounds.send)),
  };
  // To its callers, a text model has a signature of its own, and the backend's lies behind that.
  const face = recipe ? textModel(recipe, backend, upstream, env) : backend;
  const headers = 'forwardHeaders' in upstream.settings ? upstream.settings.forwardHeaders : [];
  const control = async (order: ControlOrder): Promise<void> => {
    await replica.control!(upstreamModel, order, settings.timeout).finally(() => {
      for (const { binding } of [backend, face]) binding.signatures.forget();
    });
  };
  return {
    ...boundCore(settings, face, headers, parts),
    ready: async (selector = {}) => replica.ready(upstreamModel, selectorOf(selector, face.binding)),
    versionStates: async (selector = {}) => replica.versionStates?.(upstreamModel, selectorOf(selector, face.binding)),
    control: upstream.traits.controlsModels ? control : undefined,
  };
}

function pipelineCore(name: string, settings: ModelSettings, parts: Parts): ModelCore {
  checkDefaults(name, settings);
  const pipeline = pipelineOf(name, settings, parts.modelOf, parts.env);
  return {
    ...boundCore(settings, pipeline, pipeline.headers, parts),
    async ready(selector = {}) {
      return pipeline.ready(selectorOf(selector, pipeline.binding));
    },
  };
}

/** The binding, and the layers between it and whatever does the work. */
function boundCore(
  settings: ModelSettings,
  face: Face,
  headers: readonly string[],
  parts: Parts,
): Omit<ModelCore, 'ready'> {
  const { env } = parts;
  const { clock } = env;
  const { binding, service, known, packing = BY_ROWS } = face;
  const { name, ranking } = binding;
  const { batching } = settings;
  const policy =
    batching &&
    new AdaptivePolicy(
      {
        maxWaitMs: batching.maxWait,
        targetLatencyMs: batching.targetLatency,
        maxInFlight: batching.maxInFlight,
        regroups: packing.regroups,
      },
      parts.costs,
    );
  const batcher = policy && new Batcher({ ...batching, policy, packing, clock, observer: batchObserver(name, env) });
  const layers = [
    // Below the binding, so that one entry serves every protocol.
    settings.cache && cache(settings.cache, settings.timeout, clock, cacheCounter(name, env)),
    face.layer,
    batching?.padding && padLengths(batching.padding),
    // Above the batcher, so that a request's last, short piece can share a call.
    cut(batching ?? NO_LIMITS, binding.traits),
    parts.batcher ?? batcher?.layer,
    batching?.fixedRows === undefined ? undefined : padRows(batching.fixedRows),
  ];

  const ownClasses = {
    labels: ranking.labels,
    activation: settings.softmax ? 'softmax' : settings.sigmoid ? 'none' : undefined,
  } as const;
  return {
    known,
    headers,
    service: entry(name, headers)(bind(binding, layers, service)),
    protocol: binding.traits.protocol,
    traits: binding.traits,
    policy,
    signature: async (selector = {}) =>
      withClasses(await binding.signatures.get(selectorOf(selector, binding)), ownClasses),
    drain: () => batcher?.drain(),
  };
}

/** A split shows the signature and speaks the dialect of its largest share. */
function splitCore(settings: ModelSettings, { modelOf, env }: Parts): ModelCore {
  const shares = Object.entries(settings.split ?? {})
    .filter(([, weight]) => weight > 0)
    .map(([name, weight]) => ({ ...modelOf(name), weight }));
  const { protocol, traits, signature, known } = shares.reduce((largest, share) =>
    share.weight > largest.weight ? share : largest,
  );
  return {
    service: split(shares, settings.stickyHeader, env.random),
    protocol,
    traits,
    signature,
    known,
    headers: settings.stickyHeader ? [settings.stickyHeader] : [],
    ready: async (selector) => (await Promise.all(shares.map(({ ready }) => ready(selector)))).every(Boolean),
    drain: () => undefined,
  };
}
