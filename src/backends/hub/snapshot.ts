import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { EnvHttpProxyAgent } from 'undici';
import { modulesIn } from '../../codecs/model-folder.js';
import type { HubModel } from '../../config/hub.js';
import { mapLimited } from '../../core/concurrency.js';
import { messageOf, quote } from '../../core/errors.js';
import { EXPORT_MEND } from '../../protocols/shared/graph-folder.js';
import type { Download } from './download.js';
import { download, HubRefusal } from './download.js';

/** What a model's folder may say about it. */
const DESCRIPTIONS = [
  'config.json',
  'modules.json',
  'tokenizer.json',
  'tokenizer_config.json',
  'sentence_bert_config.json',
  'config_sentence_transformers.json',
  'preprocessor_config.json',
];
/** A file below this size is fetched without a word. */
const NOTABLE_BYTES = 2 ** 20;
const SILENCE_MS = 60_000;

export interface SnapshotOptions {
  /** The graph to fetch too: the first of these that exists. */
  readonly graphs: readonly string[];
  readonly report: (message: string) => void;
}

function cacheDir(): string {
  const { HF_HOME, XDG_CACHE_HOME } = process.env;
  return HF_HOME ? join(HF_HOME, 'tensorgate') : join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'tensorgate', 'hub');
}

/** A hub's model as a local folder. Once that is whole the hub is never asked again, so a restart changes no answer. */
export async function snapshotOf({ name, revision }: HubModel, { graphs, report }: SnapshotOptions): Promise<string> {
  const folder = join(cacheDir(), name.replace('/', '--'), encodeURIComponent(revision));
  const whole = join(folder, `.whole-${encodeURIComponent(graphs.join())}`);
  if (existsSync(whole)) return folder;
  const endpoint = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  const dispatcher = new EnvHttpProxyAgent({ headersTimeout: SILENCE_MS, bodyTimeout: SILENCE_MS });

  /** Says whether the model has such a file. */
  async function fetchFile(file: string): Promise<boolean> {
    if (file.split(/[/\\]/).includes('..')) throw new Error(`${name} names a file outside its folder: ${quote(file)}`);
    const target = join(folder, file);
    if (existsSync(target)) return true;
    const path = file.split('/').filter(Boolean).map(encodeURIComponent).join('/');
    const url = new URL(`${endpoint}/${name}/resolve/${encodeURIComponent(revision)}/${path}`);
    const onCommit = (commit: string) => keepToOneCommit(folder, commit);
    try {
      await download({
        url,
        target,
        dispatcher,
        onCommit,
        token: process.env.HF_TOKEN,
        onProgress: progress(`${name}: ${file}`, report),
      });
      return true;
    } catch (error) {
      if (error instanceof HubRefusal && error.status === 404) return false;
      const isPrivate = error instanceof HubRefusal && [401, 403].includes(error.status);
      const mend = isPrivate ? '; check the name, and set HF_TOKEN if the model is private or gated' : '';
      throw new Error(`cannot download ${file} of ${name} from ${url.origin} (${messageOf(error)})${mend}`);
    }
  }

  try {
    const found = await mapLimited(DESCRIPTIONS, 1, fetchFile);
    for (const file of moduleFiles(folder)) await fetchFile(file);
    let graph: string | undefined;
    for (const each of graphs) if (graph === undefined && (await fetchFile(each))) graph = each;
    if (!found.includes(true) && graph === undefined) throw new Error(`the hub has no model ${name} at ${revision}`);
    if (graph === undefined && graphs.length > 0)
      throw new Error(`${name} has no ${graphs.join(' or ')}; ${EXPORT_MEND}`);
    // Exporters put the weights of a graph over 2 GB beside it.
    if (graph !== undefined) await mapLimited([`${graph}_data`, `${graph}.data`], 1, fetchFile);
    writeFileSync(whole, '');
    return folder;
  } finally {
    await dispatcher.destroy();
  }
}

function moduleFiles(folder: string): string[] {
  return (modulesIn(folder) ?? []).flatMap(({ kind, path }) =>
    path === '' ? [] : [`${path}/config.json`, ...(kind === 'Dense' ? [`${path}/model.safetensors`] : [])],
  );
}

/** A tokenizer of one commit must never be paired with the weights of another. */
function keepToOneCommit(folder: string, commit: string): void {
  const record = join(folder, '.commit');
  mkdirSync(folder, { recursive: true });
  if (!existsSync(record)) writeFileSync(record, commit);
  else if (![commit, ''].includes(readFileSync(record, 'utf8'))) {
    throw new Error(`the model has changed on the hub since its first files were fetched; delete ${folder}`);
  }
}

/** Reports each tenth. */
function progress(what: string, report: (message: string) => void): Download['onProgress'] {
  let reported = -1;
  return (bytes, total) => {
    const step = Math.floor(total ? (10 * bytes) / total : bytes / (50 * NOTABLE_BYTES));
    if (step === reported || (total ?? bytes) < NOTABLE_BYTES) return;
    reported = step;
    const megabytes = (count: number) => (count / 1e6).toFixed(1);
    report(`downloading ${what}, ${megabytes(bytes)}${total ? ` of ${megabytes(total)}` : ''} MB`);
  };
}
