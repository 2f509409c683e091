import type { Selector } from '../../core/signature.js';
import type { Model } from '../model.js';

type Routes = Pick<Model, 'service' | 'signature' | 'ready'>;

/** Hands whatever names another version to the model that the config has for it. */
export function withVersions(own: Routes, ownVersion: string, others: ReadonlyMap<string, Model>): Routes {
  const versions = [ownVersion, ...others.keys()].sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));
  const route = <Asked extends Selector>(asked: Asked): [Routes, Asked] => {
    const other = others.get(asked.version ?? ownVersion);
    return other ? [other, { ...asked, version: undefined }] : [own, asked];
  };
  return {
    async service(unbound, context) {
      const [model, request] = route(unbound);
      return { ...(await model.service(request, context)), version: unbound.version ?? ownVersion };
    },
    async signature(asked = {}) {
      const [model, selector] = route(asked);
      return { ...(await model.signature(selector)), versions };
    },
    ready(asked = {}) {
      const [model, selector] = route(asked);
      return model.ready(selector);
    },
  };
}
