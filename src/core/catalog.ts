import type { Selector, Signature } from './signature.js';

/** A model as metadata routes and documentation see it. */
export interface ModelView {
  readonly name: string;
  /** The version to report where the backend names none. */
  readonly version: string;
  /** As callers see it, after the config's renames. Rejects where the backend cannot be asked or lacks the version. */
  signature(selector?: Selector): Promise<Signature>;
  ready(selector?: Selector): Promise<boolean>;
}
