import type { RemoteSettings } from '../../config/backend-schema.js';

/** What a server turned out to be. */
export interface Server {
  readonly type: RemoteSettings['type'];
  /** What it calls itself, such as `triton 2.51.0`. */
  readonly product: string;
  /** Its models. `one` is a server of a single, nameless model; `unlisted` has names but does not tell them. */
  readonly models: readonly string[] | 'one' | 'unlisted';
  /** The name that a server of one model has for it. */
  readonly modelName?: string;
  readonly multiModel?: boolean;
  /** Comments for its part of the config. */
  readonly notes?: readonly string[];
}
