import { badRequest } from '../../core/errors.js';
import type { InferRequest } from '../../core/inference.js';

/** The segments after the version, which the handler sees; empty if there are none. */
export function extraSegments(path: string): string {
  return /\/(?:predictions|explanations)\/[^/]+\/[^/]+(\/.+)$/.exec(path)?.[1] ?? '';
}

/** Only these routes pass their query pairs to the handler. */
export function readsQuery(path: string): boolean {
  return /\/invocations$|\/models\/[^/]+\/invoke$/.test(path) || isLegacy(path);
}

/** `/NAME/predict`, from the server that TorchServe grew out of. */
function isLegacy(path: string): boolean {
  return /^\/(?!(predictions|explanations|wfpredict)\/)[^/]+(\/[^/]+)?\/predict$/.test(path);
}

export function backendPath({ model, version, operation, relay }: InferRequest): string {
  const name = encodeURIComponent(model);
  if (operation === 'workflow') return `/wfpredict/${name}`;
  if (relay && isLegacy(relay.path))
    return `/${name}${version === undefined ? '' : `/${encodeURIComponent(version)}`}/predict`;
  const base = `/${operation === 'explain' ? 'explanations' : 'predictions'}/${name}`;
  if (version === undefined) return relay?.query && readsQuery(relay.path) ? `/models/${name}/invoke` : base;
  const rest = `/${encodeURIComponent(version)}${relay ? extraSegments(relay.path) : ''}`;
  // A proxy on the way would resolve it, and so reach a model that the caller may not use.
  if (/(\.|%2e){2}/i.test(rest)) throw badRequest('the path cannot have ".." after the name of the model');
  return base + rest;
}
