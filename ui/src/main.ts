import type { ModelDetail, ModelList, ModelStatus } from '../wire.js';
import { headerLinks, signInForm } from './access.js';
import { describe, listModels, NeedsKey, readStats, readStatus } from './api.js';
import { fill, h, problem } from './dom.js';
import { modelList } from './model-list.js';
import { type ModelPage, modelPage } from './model-page.js';
import { Traffic } from './traffic.js';

const STATS_MS = 1000;
/** Each reading of the list asks every backend whether it is ready. */
const LIST_MS = 3000;
/** A gateway that hangs gives no error, so silence counts as one. */
const SILENCE_MS = 4000;

const part = (id: string): HTMLElement => document.getElementById(id)!;
const main = part('main');
const drawList = modelList(part('models'));
const traffic = new Traffic();

let list: ModelList | undefined;
let shown: { readonly detail: ModelDetail; readonly page: ModelPage; status?: ModelStatus } | undefined;
let needsKey = false;
let isLive = true;

function selected(): string | undefined {
  const wanted = new URLSearchParams(location.hash.slice(1)).get('model');
  return (list?.models.find(({ name }) => name === wanted) ?? list?.models[0])?.name;
}

function draw(): void {
  const models = list?.models ?? [];
  const { name } = shown?.detail ?? {};
  drawList(models, selected(), traffic, isLive);
  shown?.page.update(
    isLive ? (models.find((model) => model.name === name)?.ready ?? false) : undefined,
    traffic,
    shown.status,
  );
}

function setLive(is: boolean): void {
  isLive = is;
  part('offline').hidden = is;
  document.body.classList.toggle('offline', !is);
  if (!is) traffic.clear();
  draw();
}

/** Builds the selected model's page anew only if the model has changed. */
async function showSelected(): Promise<void> {
  const name = selected();
  // Another model's page must not stand under this one's name, should the gateway not answer.
  if (shown && shown.detail.name !== name) {
    shown = undefined;
    fill(main, h('p', 'muted', `Waiting for the gateway to describe ${name}.`));
  }
  draw();
  if (name === undefined) {
    return fill(main, h('p', 'muted', 'There are no models here that you may use.'));
  }
  const now = await describe(name);
  if (name !== selected()) return;
  // While a backend is down its signature is not known, and the form stays as it was.
  const before = shown?.detail.name === name && shown.detail.signature && shown.detail;
  const detail = before && !now.signature ? { ...before, route: now.route, description: now.description } : now;
  if (JSON.stringify(detail) !== JSON.stringify(shown?.detail)) {
    shown = { detail, page: modelPage(detail) };
    document.title = `${name} · tensorgate`;
    const controls = () => [...main.querySelectorAll<HTMLElement>('input, textarea, select')];
    const focused = controls().indexOf(document.activeElement as HTMLElement);
    fill(main, ...shown.page.elements);
    if (before) controls()[focused]?.focus();
    draw();
  }
  const own = shown!;
  own.status = await readStatus(name);
  draw();
}

async function refreshList(): Promise<void> {
  const before = list;
  list = await listModels();
  part('version').textContent = list.version;
  if (list.keyed !== before?.keyed) fill(part('links'), ...headerLinks(list.keyed));
  await showSelected();
}

async function refreshStats(): Promise<void> {
  const silence = setTimeout(setLive, SILENCE_MS, false);
  const stats = await readStats().finally(() => clearTimeout(silence));
  traffic.add(stats, performance.now());
  part('rejected').hidden = !stats.isConfigRejected;
  setLive(true);
}

function fail(error: unknown): void {
  if (error instanceof NeedsKey) askForKey();
  else if (error instanceof TypeError || error instanceof DOMException || error instanceof SyntaxError) setLive(false);
  else if (!shown) fill(main, problem(error));
}

function askForKey(): void {
  if (needsKey) return;
  needsKey = true;
  list = shown = undefined;
  draw();
  fill(part('links'));
  const form = signInForm(() => {
    needsKey = false;
    refreshList().catch(fail);
  });
  fill(main, form);
  form.querySelector('input')!.focus();
}

async function repeat(task: () => Promise<void>, ms: number): Promise<void> {
  if (!needsKey) await task().catch(fail);
  const next = () => (document.hidden ? setTimeout(next, ms) : repeat(task, ms));
  setTimeout(next, ms);
}

addEventListener('hashchange', () => list && showSelected().catch(fail));
void repeat(refreshList, LIST_MS);
void repeat(
  () =>
    refreshStats().catch((error: unknown) => {
      if (!(error instanceof NeedsKey)) setLive(false);
      throw error;
    }),
  STATS_MS,
);
