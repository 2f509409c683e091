import type { ModelSettings } from '../../config/model-schema.js';
import type { Traits } from '../../core/replica.js';
import type { Signature } from '../../core/signature.js';
import type { Model } from '../../model/model.js';
import type { Deployment } from '../../runtime/deployment.js';

/** What the docs, the console and the banner know about a model. */
export interface Profile {
  readonly name: string;
  /** Of the model that runs its calls, which for a split is the largest share. */
  readonly settings: ModelSettings;
  readonly traits: Traits;
  /** Undefined while the backend cannot be asked. */
  readonly signature: Signature | undefined;
  /** The protocols that get the first say on a path at the root that several share. */
  readonly preferred: readonly string[];
}

/** A page shows what it has by then, so that one hung backend holds up no other. */
const PATIENCE_MS = 1500;

export async function profileOf(model: Model, deployment: Deployment): Promise<Profile> {
  const settings = runningSettings(model.settings, deployment);
  const { traits } = model;
  const atRoot = deployment.settings.mounts.filter(({ path, port }) => path === '' && port === undefined);
  const preferred = [...atRoot.map(({ protocol }) => protocol), traits.protocol];
  return { name: model.name, settings, traits, preferred, signature: await ifPrompt(model.signature()) };
}

/** A backend's answer, or undefined if it fails or takes long. */
export function ifPrompt<Answer>(asking: Promise<Answer>): Promise<Answer | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, PATIENCE_MS, undefined);
    asking.then(resolve, () => resolve(undefined)).finally(() => clearTimeout(timer));
  });
}

function runningSettings(settings: ModelSettings, deployment: Deployment): ModelSettings {
  if (!settings.split) return settings;
  const [largest] = Object.entries(settings.split).reduce((best, share) => (share[1] > best[1] ? share : best));
  const inner = runningSettings(deployment.models.get(largest)!.settings, deployment);
  const { description, example = inner.example, accepts = inner.accepts } = settings;
  return { ...inner, description, example, accepts };
}
