import { z } from 'zod';
import type { Probe } from './probe.js';
import type { Server } from './server.js';
import type { ServerTarget } from './target.js';

const MAX_PAGES = 100;

const named = z.object({ name: z.string(), version: z.string().catch('') });
const nameList = z.object({ models: z.array(z.string()) });
const repositoryIndex = z.array(z.object({ name: z.string(), state: z.string().optional() }));
const modelPage = z.object({
  models: z.array(z.object({ modelName: z.string(), status: z.string().optional() })),
  nextPageToken: z.string().nullish(),
});
const javaError = z.object({ code: z.number(), type: z.string() });

type Recogniser = (probe: Probe, target: ServerTarget) => Promise<Server | undefined>;

/** Many servers imitate a route or two of another, so those with the most telling answers come first. */
const RECOGNISERS: readonly Recogniser[] = [torchserve, openInference, kserve, seldon, tfserving, djl, invocations];

export async function identifyHttp(probe: Probe, target: ServerTarget): Promise<Server> {
  for (const recognise of RECOGNISERS) {
    const server = await recognise(probe, target);
    if (server) return server;
  }
  throw new Error(`${probe.url} ${await whyUnknown(probe)}`);
}

async function whyUnknown(probe: Probe): Promise<string> {
  const { status } = await probe.get('/v2');
  if (status === 401 || status === 403) {
    return `wants credentials (status ${status}); write its backend by hand, with them under \`headers\``;
  }
  if (status >= 300 && status < 400) return `answers with a redirect (status ${status}); give the URL that it leads to`;
  if (status >= 502) return `is not ready (status ${status}); try again once it is`;
  const managed = await pagedModels(probe);
  if (managed?.[0]) {
    const names = managed.map(({ modelName }) => modelName).join(', ');
    return `is a management port; give the inference URL (often port 8080), with --model for each of: ${names}`;
  }
  return 'answers, but not as V2, TF Serving, KServe, Seldon, MLflow, TorchServe, DJL or SageMaker does; check the port and path';
}

async function torchserve(probe: Probe): Promise<Server | undefined> {
  const ping = await probe.get('/ping');
  const wantsToken = ping.as(javaError)?.type === 'InvalidKeyException';
  if (!wantsToken) {
    if (!ping.as(z.object({ status: z.string() }))) return undefined;
    if (!/torchserve/i.test((await probe.get('/api-description')).text)) return undefined;
  }
  const notes = wantsToken ? [`It wants its inference key. Add: token: "\${TORCHSERVE_TOKEN}"`] : [];
  return { type: 'torchserve', product: 'TorchServe', models: 'unlisted', notes };
}

async function openInference(probe: Probe, target: ServerTarget): Promise<Server | undefined> {
  const server = (await probe.get('/v2')).as(named);
  // Every KServe model takes V1, but a custom one takes V2 only if it was written to.
  if (!server || (server.name === 'kserve' && !target.v2)) return undefined;
  const index = (await probe.post('/v2/repository/index', 'application/json', '{"ready":true}')).as(repositoryIndex);
  const models =
    index?.filter(({ state }) => state === 'READY').map(({ name }) => name) ??
    (await probe.get('/v2/models')).as(nameList)?.models;
  return { type: 'v2', product: `${server.name} ${server.version}`.trim(), models: models ?? 'unlisted' };
}

async function kserve(probe: Probe): Promise<Server | undefined> {
  const models = (await probe.get('/v1/models')).as(nameList)?.models;
  return models && { type: 'kserve-v1', product: 'KServe', models };
}

async function seldon(probe: Probe): Promise<Server | undefined> {
  const metadata = (await probe.get('/api/v1.0/metadata')).as(named);
  if (!metadata && (await probe.get('/health/ping')).text.trim() !== 'pong') return undefined;
  return { type: 'seldon', product: 'Seldon Core v1', models: 'one', modelName: metadata?.name };
}

async function tfserving(probe: Probe, { model }: ServerTarget): Promise<Server | undefined> {
  const refusal = (await probe.get('/v1/models')).as(z.object({ error: z.string() }))?.error ?? '';
  const status = model === undefined ? undefined : await probe.get(`/v1/models/${encodeURIComponent(model)}`);
  const isIt = /model name|Malformed request/i.test(refusal) || status?.text.includes('"model_version_status"');
  return isIt ? { type: 'tfserving', product: 'TF Serving', models: 'unlisted' } : undefined;
}

async function djl(probe: Probe): Promise<Server | undefined> {
  const ping = (await probe.get('/ping')).as(z.record(z.string(), z.object({ status: z.string() })));
  // Its list of models is on the same port by default, and alone among such lists has a status for each.
  const listed = (await pagedModels(probe))?.filter(({ status }) => status !== undefined) ?? [];
  const models = [...Object.keys(ping ?? {}), ...listed.map(({ modelName }) => modelName)];
  return models.length > 0 ? { type: 'djl', product: 'DJL Serving', models } : undefined;
}

/** MLflow and SageMaker containers, which share `/ping` and `/invocations`. */
async function invocations(probe: Probe): Promise<Server | undefined> {
  if ((await probe.get('/ping')).status !== 200) return undefined;
  const version = /^"?((\d+)\.\d+\.[\w.]+)"?\s*$/.exec((await probe.get('/version')).text);
  // No model can read this type, so none runs. Each server refuses it in its own words.
  const refusal = await probe.post('/invocations', 'application/x-tensorgate-probe', '');
  if (/predictor only supports the following content types/i.test(refusal.text)) {
    const type = Number(version?.[2] ?? 1) >= 2 ? 'mlflow' : 'mlflow1';
    const notes = ["With `mlmodel: path/to/MLmodel` here, requests are checked against the model's signature."];
    return { type, product: `MLflow ${version?.[1] ?? '1'}`, models: 'one', notes };
  }
  const product = 'SageMaker container';
  const models = (await pagedModels(probe))?.map(({ modelName }) => modelName);
  if (models) return { type: 'sagemaker', product, models, multiModel: true };
  const hasRoute = refusal.status >= 400 && ![401, 403, 404, 405, 501].includes(refusal.status);
  return hasRoute ? { type: 'sagemaker', product, models: 'one' } : undefined;
}

async function pagedModels(probe: Probe): Promise<z.output<typeof modelPage>['models'] | undefined> {
  let page = (await probe.get('/models')).as(modelPage);
  if (!page) return undefined;
  const models = [...page.models];
  for (let pages = 1; page?.nextPageToken && pages < MAX_PAGES; pages++) {
    page = (await probe.get(`/models?next_page_token=${encodeURIComponent(page.nextPageToken)}`)).as(modelPage);
    models.push(...(page?.models ?? []));
  }
  return models;
}
