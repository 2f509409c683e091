import type { ModelView } from '../../core/catalog.js';
import type { HttpReply } from '../../core/message.js';
import type { Lookup, Route } from '../http.js';
import { modelList } from '../shared/handlers/management.js';
import { jsonReply } from '../shared/http/messages.js';

/** The read-only part of the management API. */
export const MANAGEMENT_ROUTES: Route[] = [
  modelList(async (model) => ({ ...(await entryOf(model)), version: model.version })),
  { methods: ['GET'], path: '/models/{model}', answer: describe },
  { methods: ['GET'], path: '/models/{model}/{version}', answer: describe },
];

async function entryOf(model: ModelView, selector = {}) {
  return { modelName: model.name, modelUrl: model.name, status: (await model.ready(selector)) ? 'READY' : 'PENDING' };
}

/** DJL describes a model as a workflow of one step. */
async function describe({ model, selector }: Lookup): Promise<HttpReply> {
  const { versions } = await model().signature(selector);
  const version = selector.version ?? versions?.at(-1) ?? model().version;
  return jsonReply([{ workflowName: model().name, version, models: [await entryOf(model(), selector)] }]);
}
