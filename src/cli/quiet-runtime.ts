import type { ModelSettings } from '../config/model-schema.js';
import type { Settings } from '../config/schema.js';
import { Runtime } from '../runtime/runtime.js';

/** A config's backends and models, for a command that asks them things: no port, log, traces or records. */
export function openQuietly(settings: Settings, keys: Partial<ModelSettings> = {}): Promise<Runtime> {
  const unrecorded = { shadow: undefined, capture: undefined, monitor: undefined, ...keys };
  const models = Object.entries(settings.models).map(([name, model]) => [name, { ...model, ...unrecorded }]);
  return Runtime.open({
    ...settings,
    models: Object.fromEntries(models),
    log: { level: 'silent', access: false },
    tracing: undefined,
  });
}
