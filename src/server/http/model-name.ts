import { badRequest } from '../../core/errors.js';
import type { HttpRequest } from '../../core/message.js';
import type { Call } from '../../runtime/call.js';
import type { Candidate } from './router.js';

// The many places in which a request may say which model it means.

/** The model that the path, the mount, the query or a header names; else the only one that the caller may use. */
export function namedModel(candidate: Candidate, message: HttpRequest, call: Call): string | undefined {
  const { mountModel, path } = candidate;
  const { models } = call.deployment;
  const target = message.headers['x-amzn-sagemaker-target-model']?.replace(/\.tar\.gz$/, '');
  // A SageMaker endpoint may hold many models, and its callers then name one by its archive.
  const model = path.startsWith('/endpoints/') ? (target ?? candidate.model) : candidate.model;
  // Clients of an old server still use its name for the one model that a mount holds.
  if (model !== undefined) return mountModel !== undefined && !models.has(model) ? mountModel : model;
  const named = mountModel ?? parameterOf(message, 'model_name') ?? target;
  return named ?? (candidate.dialect.http.namesModelInBody ? undefined : onlyModel(call));
}

export function onlyModel(call: Call): string | undefined {
  const usable = call.models();
  return usable.length === 1 ? usable[0]!.name : undefined;
}

/** Clients also give a model's owner, as on a hub, or Ollama's tag. */
export async function modelInBody(
  candidates: readonly Candidate[],
  message: HttpRequest,
  call: Call,
): Promise<string | undefined> {
  const name = await candidates.find(({ dialect }) => dialect.http.modelName)?.dialect.http.modelName?.(message);
  if (!name) return onlyModel(call);
  const usable = call.models();
  const bare = name.replace(/:latest$/, '');
  const found =
    usable.find((model) => model.name === name) ??
    usable.find((model) => model.name === bare) ??
    usable.find(({ settings }) => [name, `${name}:latest`].includes(settings.upstreamModel!)) ??
    usable.find((model) => model.name === bare.split('/').at(-1));
  return found?.name ?? name;
}

export function noModel({ dialect, path }: Candidate, call: Call): never {
  const urls = call.models().map(({ name }) => `/${dialect.name}/${encodeURIComponent(name)}${path}`);
  throw badRequest(`this path names no model; add ?model_name=NAME, or use ${urls.slice(0, 20).join(' or ')}`);
}

export function namedVersion({ version }: Candidate, message: HttpRequest): string | undefined {
  return version ?? parameterOf(message, 'model_version');
}

function parameterOf({ query, headers }: HttpRequest, name: string): string | undefined {
  const value = (query && new URLSearchParams(query).get(name)) || headers[name];
  if (value === '.' || value === '..') throw badRequest(`${name} is not a valid name`);
  return value;
}
