import type { ModelView, VersionState } from '../../core/catalog.js';
import { GatewayError } from '../../core/errors.js';
import type { Selector } from '../../core/signature.js';

export function isAvailable(versions: readonly VersionState[] | undefined): boolean {
  return versions?.some(({ state }) => state === 'AVAILABLE') ?? false;
}

/** TF Serving reports a model that is not ready with a success too; only one that does not exist is an error. */
export async function modelStatus(model: ModelView, selector: Selector): Promise<readonly VersionState[]> {
  const own = await model.versionStates?.(selector);
  if (own?.length) return own;
  const signature = await model.signature(selector).catch((error: unknown) => {
    if (error instanceof GatewayError && error.status >= 500) return undefined;
    throw error;
  });
  const ready = await model.ready(selector);
  const known = signature?.versions?.length ? signature.versions : [model.version];
  return (selector.version === undefined ? known : [selector.version]).map((version) => ({
    version,
    state: ready ? 'AVAILABLE' : 'LOADING',
    status: ready
      ? { error_code: 'OK', error_message: '' }
      : { error_code: 'UNAVAILABLE', error_message: 'its backend is not ready' },
  }));
}
