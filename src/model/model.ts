import type { ModelSettings } from '../config/model-schema.js';
import type { ModelView, ServedModel } from '../core/catalog.js';
import type { UnboundRequest } from '../core/inference.js';
import type { Traits } from '../core/replica.js';
import type { Service } from '../core/service.js';
import type { AdaptivePolicy } from './batching/controller/adaptive.js';
import type { Bounds, Load } from './bounds.js';
import type { Face } from './face.js';
import type { Records } from './records/index.js';

/** What runs a model's calls: a backend, a pipeline, or a split among other models. */
export interface ModelCore extends Pick<ModelView, 'signature' | 'ready' | 'versionStates'> {
  readonly service: Service<UnboundRequest>;
  /** The protocol of its backend, which decides the dialect on a shared path. */
  readonly protocol: string | undefined;
  /** What its callers' requests are bound by. */
  readonly traits: Traits;
  readonly known: Face['known'];
  /** The caller's headers that it, or a model behind it, looks at. */
  readonly headers: readonly string[];
  readonly policy?: AdaptivePolicy;
  readonly control?: ServedModel['control'];
  /** Stops holding calls back for larger batches. */
  drain(): void;
}

export interface Model extends Omit<ModelCore, 'control'>, ServedModel {
  readonly settings: ModelSettings;
  readonly bounds: Bounds;
  readonly load: Load;
  /** Absent on the thread for large requests, whose chores report to the main one. */
  readonly records: Records | undefined;
  /** For when it has no more requests: finishes its records. */
  close(): Promise<void>;
}
