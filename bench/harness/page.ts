import { readFile, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import type { Row } from './comparison.js';

const PAGE = new URL('../../docs/performance.md', import.meta.url);
const CHART = new URL('../../docs/performance.svg', import.meta.url);

export function table(rows: readonly Row[]): string {
  const verdict = (met?: boolean): string => (met === undefined ? '' : met ? 'yes' : '**no**');
  const lines = rows.map(
    ({ what, measured, target = '', met }) => `| ${what} | ${measured} | ${target} | ${verdict(met)} |`,
  );
  return ['| What | Measured | Target | Met |', '| --- | --- | --- | --- |', ...lines].join('\n');
}

export function hardware(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB of memory`;
  return `${availableParallelism()} cores of ${cpus()[0]!.model}, ${memory}, ${type()} on ${machine()}, Node ${process.versions.node}.`;
}

/** A run of some comparisons leaves the page's hardware to the others, and names its own if that differs. */
export async function writeFigures(name: string, figures: string, isWholeRun: boolean): Promise<void> {
  if (isWholeRun) await writeBlock('hardware', hardware());
  const isStated = (await readFile(PAGE, 'utf8')).includes(`\n${hardware()}\n`);
  await writeBlock(name, isStated ? figures : `${figures}\n\nOn ${hardware()}`);
}

/** Replaces what stands between the page's two marks of this name. */
async function writeBlock(name: string, text: string): Promise<void> {
  const [open, close] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
  const page = await readFile(PAGE, 'utf8');
  const [from, to] = [page.indexOf(open), page.indexOf(close)];
  if (from < 0 || to < from) throw new Error(`docs/performance.md has no block between ${open} and ${close}`);
  await writeFile(PAGE, `${page.slice(0, from)}${open}\n\n${text}\n\n${page.slice(to)}`);
}

export const writeChart = (svg: string): Promise<void> => writeFile(CHART, svg);
