import { z } from 'zod';
import type { Answer, Probe } from '../../recognition.js';

// Questions that more than one kind of server answers.

const MAX_PAGES = 100;

export const NAMED = z.object({ name: z.string(), version: z.string().catch('') });
export const NAME_LIST = z.object({ models: z.array(z.string()) });

export const MODEL_ROUTE =
  /\/v[12]\/models\/([^/:]+)(?:\/(?:versions|labels)\/[^/:]+)?(?:\/(?:infer|ready|metadata)|:\w+)?$/;
export const PREDICTIONS_ROUTE = /\/predictions\/([^/]+)(?:\/[^/]+)?$/;
export const INVOKE_ROUTE = /\/models\/([^/]+)\/invoke$/;
export const INVOCATIONS_ROUTE = /\/invocations$/;

const modelPage = z.object({
  models: z.array(z.object({ modelName: z.string(), status: z.string().optional() })),
  nextPageToken: z.string().nullish(),
});

/** The list of models in the management API that TorchServe, DJL and SageMaker's containers share. */
export async function pagedModels(probe: Probe): Promise<z.output<typeof modelPage>['models'] | undefined> {
  let page = (await probe.get('/models')).as(modelPage);
  if (!page) return undefined;
  const models = [...page.models];
  for (let pages = 1; page?.nextPageToken && pages < MAX_PAGES; pages++) {
    page = (await probe.get(`/models?next_page_token=${encodeURIComponent(page.nextPageToken)}`)).as(modelPage);
    models.push(...(page?.models ?? []));
  }
  return models;
}

/** How a server that answers `/ping` refuses a type that no model can read, which each does in its own words. */
export async function refusalAtInvocations(probe: Probe): Promise<Answer | undefined> {
  if ((await probe.get('/ping')).status !== 200) return undefined;
  return probe.post('/invocations', 'application/x-tensorgate-probe', '');
}
