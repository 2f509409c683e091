import type { ModelList } from '../wire.js';
import { headerLinks, signInForm } from './access.js';
import { describe, listModels, NeedsKey, readStats } from './api.js';
import { fill, h, problem } from './dom.js';
import { modelList } from './model-list.js';
import { type ModelPage, modelPage } from './model-page.js';
import { Traffic } from './traffic.js';

const STATS_MS = 1000;
/** Each reading of the list asks every backend whether it is ready. */
const LIST_MS = 5000;

const part = (id: string): HTMLElement => document.getElementById(id)!;
const main = part('main');
const drawList = modelList(part('models'));
const traffic = new Traffic();

let list: ModelList | undefined;
let shown: { readonly name: string; readonly source: string; readonly page: ModelPage } | undefined;
let needsKey = false;

function selected(): string | undefined {
  const wanted = new URLSearchParams(location.hash.slice(1)).get('model');
  return (list?.models.find(({ name }) => name === wanted) ?? list?.models[0])?.name;
}

function draw(): void {
  const models = list?.models ?? [];
  drawList(models, selected(), traffic);
  shown?.page.update(models.find(({ name }) => name === shown?.name)?.ready ?? false, traffic.of(shown.name));
}

/** Builds the selected model's page anew only if the model has changed, so that what the user typed stays. */
async function showSelected(): Promise<void> {
  const name = selected();
  draw();
  if (name === undefined) {
    shown = undefined;
    return fill(main, h('p', 'muted', 'There are no models here that you may use.'));
  }
  const detail = await describe(name);
  const source = JSON.stringify(detail);
  const wentDown = shown?.name === name && !detail.signature;
  if (name !== selected() || source === shown?.source || wentDown) return;
  shown = { name, source, page: modelPage(detail) };
  document.title = `${name} · tensorgate`;
  fill(main, ...shown.page.elements);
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
  traffic.add(await readStats(), performance.now());
  part('offline').hidden = true;
  draw();
}

function fail(error: unknown): void {
  if (error instanceof NeedsKey) askForKey();
  else if (error instanceof TypeError || error instanceof DOMException || shown) part('offline').hidden = false;
  else fill(main, problem(error));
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
void repeat(refreshStats, STATS_MS);
