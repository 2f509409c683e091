import { parse } from 'node:path';
import { parseConfig } from '../../config/parse.js';
import { suggest } from '../../config/problems.js';
import { messageOf, quote } from '../../core/errors.js';
import { printable } from '../printable.js';
import { openQuietly } from '../quiet-runtime.js';
import type { Credential } from './credentials.js';
import { headersOf } from './credentials.js';
import { configOf, type Draft } from './draft.js';
import { addFolder } from './folders/index.js';
import { identifyHttp } from './identify-http.js';
import { backendName, modelName } from './names.js';
import { HttpProbe, NoAnswer } from './probe.js';
import type { Server } from './server.js';
import type { FileTarget } from './target.js';
import { parseTarget, type ServerTarget } from './target.js';

/** Finds the models behind URLs, ONNX files and folders. `modelNames` is for the servers that do not tell theirs. */
export async function discover(
  texts: readonly string[],
  modelNames: readonly string[] = [],
  credentials: readonly Credential[] = [],
): Promise<Draft> {
  const draft: Draft = { backends: [], models: [] };
  for (const target of [...new Set(texts)].map(parseTarget)) {
    if ('path' in target) addFile(draft, target);
    else if ('location' in target) await addFolder(draft, target, modelNames);
    else
      for (const server of await identify(target, headersOf(credentials))) addServer(draft, target, server, modelNames);
  }
  for (const backend of draft.backends) if (backend.settings.url !== undefined) backend.credentials = credentials;
  for (const note of draft.models.flatMap(({ notes = [] }) => notes)) console.error(printable(note));
  return draft;
}

/** Opens the draft as `serve` would, and notes what each model says that it takes. */
export async function readSignatures(draft: Draft): Promise<void> {
  const runtime = await openQuietly(parseConfig(configOf(draft), process.cwd()));
  try {
    for (const model of draft.models) {
      model.signature = await runtime.deployment.models
        .get(model.name)!
        .signature()
        .catch((error: unknown) => {
          throw new Error(`the signature of ${quote(model.name)} could not be read: ${messageOf(error)}`);
        });
    }
  } finally {
    await runtime.close();
  }
}

async function identify(target: ServerTarget, headers: Readonly<Record<string, string>>): Promise<Server[]> {
  const { url } = target;
  const overGrpc = async () => [
    await (await import('./identify-grpc.js')).identifyGrpc(url.replace(/^http/, 'grpc'), headers),
  ];
  if (url.startsWith('grpc')) return overGrpc();
  const probe = new HttpProbe(url, headers);
  try {
    return await identifyHttp(probe, target);
  } catch (error) {
    if (!(error instanceof NoAnswer && error.connected)) throw error;
    return await overGrpc().catch(() => Promise.reject(error));
  } finally {
    await probe.close();
  }
}

function addFile(draft: Draft, { type, path }: FileTarget): void {
  const backend = backendName(draft, parse(path).name);
  draft.backends.push({ name: backend, settings: { type, path } });
  draft.models.push({ name: modelName(draft, parse(path).name), backend });
}

function addServer(draft: Draft, target: ServerTarget, server: Server, given: readonly string[]): void {
  const { type, product, notes } = server;
  const url = server.settings?.url ?? server.url;
  let backend = draft.backends.find(({ settings }) => settings.url === url && settings.type === type)?.name;
  if (backend === undefined) {
    backend = backendName(draft, server.backendName ?? product.split(' ')[0]!.toLowerCase());
    draft.backends.push({ name: backend, settings: { type, url, ...server.settings }, product, notes });
  }
  const isSingle = server.models === 'one';
  for (const own of new Set(namesOn(server, target, given))) {
    const isKnown = draft.models.some(
      (model) => model.backend === backend && (isSingle || (model.upstreamModel ?? model.name) === own),
    );
    if (isKnown) continue;
    const name = modelName(draft, own);
    draft.models.push({ name, backend, upstreamModel: name === own || isSingle ? undefined : own });
  }
}

function namesOn(server: Server, { url, model }: ServerTarget, given: readonly string[]): readonly string[] {
  const { models, product } = server;
  if (models === 'one') return [given[0] ?? (server.modelName || 'model')];
  if (models === 'unlisted') {
    if (model === undefined && given.length === 0) {
      throw new Error(`${url} is ${product}, which does not list its models; name each with --model NAME`);
    }
    return model === undefined ? given : [model];
  }
  if (models.length === 0) throw new Error(`${url} is ${product}, but has no model ready`);
  if (model === undefined) return models.toSorted();
  if (models.includes(model)) return [model];
  throw new Error(`${url} has no model ${quote(model)} ready${suggest(model, models)}`);
}
