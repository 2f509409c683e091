import type { JsonObject } from './json.js';
import type { Selector, Signature } from './signature.js';

/** A model as metadata routes and documentation see it. */
export interface ModelView {
  readonly name: string;
  /** The version to report where the backend names none. */
  readonly version: string;
  /** For a local model, the hash of its files. */
  readonly identity?: string;
  /** As callers see it, after the config's renames. Rejects where the backend cannot be asked or lacks the version. */
  signature(selector?: Selector): Promise<Signature>;
  ready(selector?: Selector): Promise<boolean>;
  /** Undefined where the backend tells no more than whether it is ready. */
  versionStates?(selector?: Selector): Promise<readonly VersionState[] | undefined>;
}

/** The same, for the routes that look after models. */
export interface ServedModel extends ModelView {
  statistics(): Promise<Statistics>;
  /** Has its backend load or unload it. It rejects unless the config allows that. */
  control(order: ControlOrder): Promise<void>;
}

export interface ControlOrder {
  readonly action: 'load' | 'unload';
  /** As V2's REST form has them, so a file is in base64. */
  readonly parameters: JsonObject | undefined;
}

/** A number of requests, and the time that they took together. */
export interface Tally {
  count: number;
  ms: number;
}

/** What this process has seen of one model since it started. */
export interface Statistics extends Readonly<Record<'success' | 'fail' | 'queue' | 'backend' | 'hit' | 'miss', Tally>> {
  /** In ms since 1970; 0 before the first request. */
  readonly lastAt: number;
  readonly backendCalls: number;
  readonly backendRows: number;
}

/** In TF Serving's words, which no other server goes beyond. */
export type VersionState = {
  readonly version: string;
  readonly state: 'UNKNOWN' | 'START' | 'LOADING' | 'AVAILABLE' | 'UNLOADING' | 'END';
  readonly status: { readonly error_code: string; readonly error_message: string };
};
