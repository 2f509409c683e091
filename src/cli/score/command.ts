import { createHash } from 'node:crypto';
import { existsSync, realpathSync, rmSync } from 'node:fs';
import { dirname, extname, resolve } from 'node:path';
import { jsonRows } from '../../codecs/json/json-rows.js';
import { JsonNumber } from '../../core/json.js';
import type { Tensor } from '../../core/tensor.js';
import { VERSION } from '../../core/version.js';
import type { Runtime } from '../../runtime/runtime.js';
import { formatOf } from '../files/formats.js';
import type { Shard, Stretch } from '../files/input.js';
import { Input } from '../files/input.js';
import { writeTables } from '../files/output.js';
import type { Part } from '../files/parts.js';
import { counted, Progress } from '../files/progress.js';
import type { RunOptions } from '../files/runtime.js';
import { withRuntime } from '../files/runtime.js';
import { cutFor, inOrder, Scorer } from '../files/scorer.js';
import type { Reject, Scored } from './spool.js';
import { Spool } from './spool.js';

export interface ScoreOptions extends RunOptions {
  readonly model: string;
  readonly output: string;
  readonly rejects?: string;
  readonly shard?: Shard;
  readonly verbatim?: boolean;
}

export async function score(path: string, options: ScoreOptions): Promise<void> {
  const { output, keep = [], verbatim } = options;
  const progress = new Progress();
  const input = new Input(path, options, progress.say);
  const rejects = options.rejects ?? `${output.slice(0, -extname(output).length)}.rejects.jsonl`;
  checkTargets(output, rejects, input);

  const spool = await withRuntime(options.config, (runtime) => scoreAll(runtime, input, options, progress));
  const [first] = spool.rejects().next().value ?? [];
  const isFruitless = spool.rows > 0 && spool.rejected === spool.rows;
  if (first || options.rejects)
    await writeTables(rejects, () => rejectTables(spool), { first: ['row', 'reason', 'input'], verbatim });
  else rmSync(rejects, { force: true });
  if (!isFruitless) await writeTables(output, () => spool.tables(), { first: keep, verbatim });
  spool.remove();
  progress.say(isFruitless ? 'no row could be scored' : `${counted(spool.rows - spool.rejected, 'row')} in ${output}`);
  if (!first) return;
  progress.say(`${counted(spool.rejected, 'rejected row')} in ${rejects}; row ${first.row}: ${first.reason}`);
  process.exitCode = 1;
}

/** Scores the rows that an earlier run has not. */
async function scoreAll(runtime: Runtime, input: Input, options: ScoreOptions, progress: Progress): Promise<Spool> {
  const { model, output, keep = [], shard } = options;
  const { settings, models } = runtime.deployment;
  const identities = Array.from(models.values(), ({ identity }) => identity);
  // Credentials may be renewed in the middle of a run.
  const backends = Object.entries(settings.backends).map(([name, own]) => [name, { ...own, headers: undefined }]);
  const flags = [model, keep, shard, options.rows === 1, options.escape];
  const run = [VERSION, backends, settings.models, identities, flags, input.parts.map(contentStampOf)];
  const scorer = new Scorer(runtime, model, { keep, rows: options.rows, say: progress.say });
  // A hash, since a config may hold secrets.
  const spool = new Spool(`${output}.partial`, createHash('sha256').update(JSON.stringify(run)).digest('hex'));
  if (spool.wasForeign) progress.say('starting over, since the input, the config or the options have changed');
  if (spool.rows > 0) progress.say(`going on after ${counted(spool.rows, 'row')}`);
  scorer.hasAnswered = spool.rows > spool.rejected;

  const work = async (stretch: Stretch) => ({
    done: stretch.done,
    scored: await scoreStretch(stretch, scorer, options),
  });
  const stretches = cutFor([scorer], input.stretches(shard, spool.rows));
  try {
    for await (const { done, scored } of inOrder(stretches, options.concurrency, work)) {
      spool.add(scored);
      progress.show(spool.rows, done);
    }
  } catch (error) {
    if (spool.rows > spool.rejected)
      progress.say(`${counted(spool.rows, 'row')} are done, and the same command goes on from there`);
    else spool.remove();
    throw error;
  }
  return spool;
}

/** The same for a file that a new pod mounts. */
function contentStampOf({ path, size, mtimeMs }: Part): string {
  return `${resolve(path)} ${size} ${mtimeMs}`;
}

function checkTargets(output: string, rejects: string, input: Input): void {
  const real = (file: string) => (existsSync(file) ? realpathSync(file) : resolve(file));
  for (const file of [output, rejects]) {
    formatOf(file);
    if (!existsSync(dirname(file))) throw new Error(`there is no folder ${dirname(file)} for ${file}`);
    if (input.parts.some(({ path }) => real(path) === real(file)))
      throw new Error(`${file} is the input, and would be overwritten`);
  }
  if (real(output) === real(rejects)) throw new Error('--output and --rejects are the same file');
}

async function scoreStretch(
  { block, start, end, number }: Stretch,
  scorer: Scorer,
  { keep = [], output: path }: ScoreOptions,
): Promise<Scored> {
  const isTyped = formatOf(path) === 'parquet';
  const tables: Tensor[][] = [];
  const rejects: Reject[] = [];
  const renamed = (output: Tensor) =>
    keep.includes(output.name) ? { ...output, name: `${output.name}_output` } : output;
  for (const piece of await scorer.run(block, start, end)) {
    if ('error' in piece)
      rejects.push({
        row: number + piece.start - start,
        reason: piece.error.message,
        input: await block.textOf(piece.start),
      });
    else tables.push([...keep.map((name) => piece.rows.column(name, isTyped)), ...piece.outputs.map(renamed)]);
  }
  return { rows: end - start, tables, rejects };
}

function* rejectTables(spool: Spool): Generator<Tensor[]> {
  for (const rejects of spool.rejects()) {
    yield (['row', 'reason', 'input'] as const).map((key) =>
      jsonRows(
        key,
        rejects.map((reject) => (key === 'row' ? new JsonNumber(`${reject.row}`) : reject[key])),
      ),
    );
  }
}
