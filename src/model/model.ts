import type { ModelSettings } from '../config/model-schema.js';
import type { ModelView } from '../core/catalog.js';
import type { UnboundRequest } from '../core/inference.js';
import type { Traits } from '../core/replica.js';
import type { Service } from '../core/service.js';
import type { AdaptivePolicy } from './batching/controller/adaptive.js';
import type { Bounds, Load } from './bounds.js';

/** What runs a model's calls: a backend, or a split among other models. */
export interface ModelCore extends Pick<ModelView, 'signature' | 'ready' | 'versionStates'> {
  readonly service: Service<UnboundRequest>;
  /** The protocol of its backend, which decides the dialect on a shared path. */
  readonly protocol: string | undefined;
  /** What its callers' requests are bound by. */
  readonly traits: Traits;
  readonly policy?: AdaptivePolicy;
  /** Stops holding calls back for larger batches. */
  drain(): void;
}

export interface Model extends ModelCore, ModelView {
  readonly settings: ModelSettings;
  readonly bounds: Bounds;
  readonly load: Load;
}

/** The other models that a model's calls may reach. */
export function dependenciesOf({ split = {}, fallback, shadow }: ModelSettings): string[] {
  return [Object.keys(split), fallback ?? [], shadow?.model ?? []].flat();
}
