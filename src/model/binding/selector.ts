import type { ModelSettings } from '../../config/model-schema.js';
import { GatewayError, quote } from '../../core/errors.js';
import type { Traits } from '../../core/replica.js';
import type { Selector } from '../../core/signature.js';

/** The part of a selector that the backend knows about. The rest has to name what the model has anyway. */
export function selectorOf(
  { version, label, signatureName }: Selector,
  { name, settings, traits }: { readonly name: string; readonly settings: ModelSettings; readonly traits: Traits },
): Selector {
  if (!traits.signatures && (label ?? signatureName) !== undefined) {
    const [kind, value] = label === undefined ? ['signature', signatureName!] : ['version label', label];
    throw new GatewayError('bad_request', `${quote(name)} has no ${kind} ${quote(value)}; leave it out`);
  }
  if (traits.versions) return { version, label, signatureName };
  if (version !== undefined && version !== settings.version && Number(version) !== Number(settings.version)) {
    throw new GatewayError('not_found', `${quote(name)} has no version ${quote(version)}, only ${settings.version}`);
  }
  return {};
}
