import type { Settings } from '../config/schema.js';
import { Runtime } from '../runtime/runtime.js';

/** A config's backends and models, for a command that asks them things: no port, no log and no traces. */
export function openQuietly(settings: Settings): Promise<Runtime> {
  return Runtime.open({ ...settings, log: { level: 'silent', access: false }, tracing: undefined });
}
