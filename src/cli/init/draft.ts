import type { Writable } from '../../codecs/json/write.js';
import type { Json } from '../../core/json.js';
import type { Signature } from '../../core/signature.js';
import type { Credential } from './credentials.js';
import { headersOf } from './credentials.js';

/** A config on its way to being printed or served. */
export interface Draft {
  readonly backends: DraftBackend[];
  readonly models: DraftModel[];
}

export interface DraftBackend {
  readonly name: string;
  readonly settings: Readonly<Record<string, string | number | boolean | undefined>>;
  credentials?: readonly Credential[];
  readonly product?: string;
  readonly notes?: readonly string[];
}

export interface DraftModel {
  readonly name: string;
  /** Absent for a pipeline. */
  backend?: string;
  readonly upstreamModel?: string;
  /** Its other keys. */
  settings?: Readonly<Record<string, Writable | undefined>>;
  /** What its files ask for and do not get. */
  notes?: readonly string[];
  signature?: Signature;
  example?: Json;
}

export interface DraftOptions {
  readonly batching?: boolean;
}

/** A model's keys in the config. */
export function settingsOf({ backend, upstreamModel, example, settings }: DraftModel, { batching }: DraftOptions) {
  return { backend, upstreamModel, ...settings, batching: settings?.batching ?? (batching || undefined), example };
}

/** The config as an object. */
export function configOf({ backends, models }: Draft, options: DraftOptions = {}): unknown {
  const given = (settings: object) => Object.fromEntries(Object.entries(settings).filter(([, is]) => is !== undefined));
  return {
    backends: Object.fromEntries(
      backends.map(({ name, settings, credentials }) => [
        name,
        given({ ...settings, headers: credentials && headersOf(credentials) }),
      ]),
    ),
    models: Object.fromEntries(models.map((model) => [model.name, given(settingsOf(model, options))])),
  };
}
