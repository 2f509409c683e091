import type { Environment } from '../backends/environment.js';
import type { InputSpec, Signature } from '../core/signature.js';
import { formatShape } from '../core/tensor.js';
import type { Log } from '../telemetry/log.js';
import type { Deployment } from './deployment.js';

export function logIdentities(next: Deployment, previous: Deployment | undefined, log: Log): void {
  for (const [model, { identity }] of next.models) {
    if (identity !== undefined && identity !== previous?.models.get(model)?.identity)
      log.info({ model, identity }, 'model loaded');
  }
}

/** Tells of the signatures that differ from those of the deployment before. */
export function reportChanges(next: Deployment, previous: Deployment | undefined, { log, metrics }: Environment): void {
  for (const [model, { known }] of next.models) {
    const before = previous?.models.get(model);
    const [was, is] = [before && outlineOf(before.known), outlineOf(known)];
    const hasChanged = was !== undefined && was !== is;
    metrics.signatureChanges.inc({ model }, Number(hasChanged));
    if (hasChanged) log.warn({ model, was, is }, "the model's signature has changed");
  }
}

function outlineOf({ inputs, outputs }: Signature): string {
  const listed = (specs: readonly InputSpec[]) =>
    specs
      .map(({ name, datatype, shape, columns }) => [
        name,
        datatype,
        shape && formatShape(shape),
        columns && `(${columns})`,
      ])
      .map((parts) => parts.filter(Boolean).join(' '))
      .join(', ');
  return `${listed(inputs)} > ${listed(outputs)}`;
}
