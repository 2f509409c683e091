import type { HttpReply } from '../../core/message.js';
import type { Lookup, Route } from '../http.js';
import { modelList } from '../shared/handlers/management.js';
import { jsonReply } from '../shared/http/messages.js';

/** The read-only part of the management API, here on the inference port. */
export const MANAGEMENT_ROUTES: Route[] = [
  modelList(({ name }) => ({ modelName: name, modelUrl: name })),
  { methods: ['GET'], path: '/models/{model}', answer: describe },
  { methods: ['GET'], path: '/models/{model}/{version}', answer: describe },
];

/** Clients wait for a worker to be READY, so the model's backend is shown as its one worker. */
async function describe(lookup: Lookup): Promise<HttpReply> {
  const model = lookup.model();
  const all = lookup.selector.version === 'all';
  const selector = all ? {} : lookup.selector;
  const known = (await model.signature(selector)).versions ?? [];
  const versions = all && known.length > 0 ? known : [selector.version ?? known.at(-1) ?? model.version];
  const workers = [{ id: '0', status: (await model.ready(selector)) ? 'READY' : 'UNLOADING' }];
  return jsonReply(
    versions.map((modelVersion) => ({
      modelName: model.name,
      modelVersion,
      modelUrl: model.name,
      minWorkers: 1,
      maxWorkers: 1,
      workers,
    })),
  );
}
