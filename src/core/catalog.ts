import type { Selector, Signature } from './signature.js';

/** A model as metadata routes and documentation see it. */
export interface ModelView {
  readonly name: string;
  /** The version to report where the backend names none. */
  readonly version: string;
  /** As callers see it, after the config's renames. Rejects where the backend cannot be asked or lacks the version. */
  signature(selector?: Selector): Promise<Signature>;
  ready(selector?: Selector): Promise<boolean>;
  /** Undefined where the backend tells no more than whether it is ready. */
  versionStates?(selector?: Selector): Promise<readonly VersionState[] | undefined>;
}

/** In TF Serving's words, which no other server goes beyond. */
export type VersionState = {
  readonly version: string;
  readonly state: 'UNKNOWN' | 'START' | 'LOADING' | 'AVAILABLE' | 'UNLOADING' | 'END';
  readonly status: { readonly error_code: string; readonly error_message: string };
};
