import type { Composed, Draft, ModelDetail, ModelList, ModelStatus, Stats } from '../wire.js';

/** The gateway's root, which is the folder of this page whatever prefix a proxy has put before it. */
export const BASE = new URL('.', location.href).href.slice(0, -1);

const KEY_ITEM = `tensorgate key for ${BASE}`;

/** The gateway wants a key, or another one. */
export class NeedsKey extends Error {}

/** The key lasts as long as the tab, and never enters a URL. */
export const apiKey = {
  get: (): string | null => sessionStorage.getItem(KEY_ITEM),
  set: (key: string): void => sessionStorage.setItem(KEY_ITEM, key),
  forget: (): void => sessionStorage.removeItem(KEY_ITEM),
};

export function send(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers);
  const key = apiKey.get();
  if (key !== null) headers.set('x-api-key', key);
  return fetch(BASE + path, { ...init, headers });
}

async function ask<Answer>(path: string, init?: RequestInit): Promise<Answer> {
  const response = await send(`/ui/api${path}`, { signal: AbortSignal.timeout(10_000), ...init });
  if (response.status === 401) throw new NeedsKey('The gateway wants a valid API key.');
  if (!response.ok) throw new Error(((await response.json()) as { error: string }).error);
  return response.json() as Promise<Answer>;
}

export const listModels = (): Promise<ModelList> => ask('/models');
export const readStats = (): Promise<Stats> => ask('/traffic');
export const readStatus = (model: string): Promise<ModelStatus> => ask(`/models/${encodeURIComponent(model)}/status`);
export const describe = (model: string): Promise<ModelDetail> => ask(`/models/${encodeURIComponent(model)}`);

export function compose(model: string, draft: Omit<Draft, 'base'>): Promise<Composed> {
  const body = JSON.stringify({ ...draft, base: BASE });
  return ask(`/models/${encodeURIComponent(model)}/request`, { method: 'POST', body });
}
