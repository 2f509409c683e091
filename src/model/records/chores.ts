import type { Environment } from '../../backends/environment.js';
import type { ModelSettings } from '../../config/model-schema.js';
import type { Signature } from '../../core/signature.js';
import type { Chore } from '../layers/afterwards.js';
import type { Shadowed } from '../layers/shadow.js';
import { shadow } from '../layers/shadow.js';
import type { Model } from '../model.js';
import { capture } from './capture.js';
import type { Recorder } from './index.js';
import { watch } from './monitor.js';
import { sinkObserver } from './observer.js';

/** What a model's config asks for after each call. All that comes of it goes to `recorder`. */
export function choresOf(
  name: string,
  settings: ModelSettings,
  signature: () => Promise<Signature>,
  modelOf: (name: string) => Model,
  recorder: Recorder,
  env: Environment,
): Chore[] {
  const chores: Chore[] = [];
  if (settings.shadow) {
    const { service } = modelOf(settings.shadow.model);
    const report = (shadowed: Shadowed) => recorder.take({ kind: 'shadow', shadowed });
    chores.push(
      shadow({ ...settings.shadow, service, report, showsValues: Boolean(settings.capture), clock: env.clock }),
    );
  }
  if (settings.capture) {
    const { drop } = sinkObserver(name, settings.capture.path === undefined ? 'events' : 'files', env);
    const identityOf = (model: string) => modelOf(model).identity;
    chores.push(capture({ ...settings.capture, model: name, signature, identityOf, recorder, drop }));
  }
  if (settings.monitor) {
    chores.push(
      watch(
        settings,
        signature,
        (rows) => recorder.take({ kind: 'rows', rows }),
        sinkObserver(name, 'monitor', env).drop,
      ),
    );
  }
  return chores;
}
