import { loadConfig } from '../../config/load.js';
import { printable } from '../printable.js';
import { openQuietly } from '../quiet-runtime.js';
import { checkModel, type ModelReport } from './model.js';
import { formatModel, formatSummary } from './report.js';

/** Tries every model but the splits, one at a time so that none disturbs another's timing. */
export async function check(file: string, { json = false }: { readonly json?: boolean }): Promise<void> {
  const { settings, locate } = loadConfig(file);
  const runtime = await openQuietly(settings).catch((error: unknown) => {
    throw locate(error);
  });
  const backed = [...runtime.deployment.models.values()].filter((model) => !model.settings.split);
  const reports: ModelReport[] = [];
  for (const [at, model] of backed.entries()) {
    const done = showProgress(`checking ${printable(model.name)} (${at + 1} of ${backed.length})`);
    const report = await checkModel(runtime, model).finally(done);
    reports.push(report);
    if (!json) console.log(`${formatModel(report)}\n`);
  }
  await runtime.close();
  const ok = reports.every((report) => report.ok);
  console.log(json ? JSON.stringify({ ok, models: reports }, undefined, 2) : formatSummary(reports));
  if (!ok) process.exitCode = 1;
}

/** On a terminal the line makes way for the result. */
function showProgress(text: string): () => void {
  const { stderr } = process;
  stderr.write(stderr.isTTY ? `${text}...` : `${text}\n`);
  return () => void (stderr.isTTY && stderr.write('\r\x1b[K'));
}
