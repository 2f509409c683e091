import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { sliceRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { differencesOf } from '../../model/comparison/differences.js';
import { Report } from '../../model/comparison/report.js';
import type { Stretch } from '../files/input.js';
import { Input } from '../files/input.js';
import { replaceFile } from '../files/output.js';
import { Progress } from '../files/progress.js';
import type { RunOptions } from '../files/runtime.js';
import { withRuntime } from '../files/runtime.js';
import type { Piece } from '../files/scorer.js';
import { cutFor, inOrder, Scorer } from '../files/scorer.js';
import { textOf } from '../files/text-writer.js';
import { pageOf } from './page.js';
import { textOfSummary } from './sections.js';

export interface CompareOptions extends RunOptions {
  readonly tolerance: number;
  readonly json?: boolean;
  readonly html?: string;
}

export function compareModels(models: readonly [string, string], path: string, options: CompareOptions): Promise<void> {
  const { keep = [], tolerance, html } = options;
  const progress = new Progress();
  const input = new Input(path, options, progress.say);
  if (html !== undefined && !existsSync(dirname(html)))
    throw new Error(`there is no folder ${dirname(html)} for ${html}`);

  return withRuntime(options.config, async (runtime) => {
    const report = new Report(models, tolerance);
    const scorers = models.map((model) => new Scorer(runtime, model, { keep, rows: options.rows, say: progress.say }));
    const work = async (stretch: Stretch) => {
      const sides = await Promise.all(scorers.map((scorer) => scorer.run(stretch.block, stretch.start, stretch.end)));
      return { stretch, sides };
    };
    let [rows, oneSided] = [0, 0];
    for await (const { stretch, sides } of inOrder(cutFor(scorers, input.stretches()), options.concurrency, work)) {
      oneSided += addStretch(report, stretch, sides, options);
      rows += stretch.end - stretch.start;
      progress.show(rows, stretch.done);
    }
    progress.clear();

    const summary = report.summary();
    const ok = summary.disagree === 0 && oneSided === 0 && summary.agree > 0;
    const identities = models.map((model) => runtime.deployment.models.get(model)!.identity ?? null);
    if (html !== undefined) replaceFile(html, (append) => append(Buffer.from(pageOf(summary, path))));
    console.log(options.json ? JSON.stringify({ ok, ...summary, identities }, undefined, 2) : textOfSummary(summary));
    if (!ok) process.exitCode = 1;
  });
}

/** The sides' calls were of different sizes, so it goes by the runs that they have in common. It gives how many rows failed on one side only. */
function addStretch(
  report: Report,
  stretch: Stretch,
  sides: readonly Piece[][],
  { keep = [], tolerance }: CompareOptions,
): number {
  for (const side of [0, 1] as const) for (const piece of sides[side]!) if ('ms' in piece) report.time(side, piece.ms);
  const rest = sides.map((pieces) => pieces.toReversed());
  let oneSided = 0;
  for (let start = stretch.start; start < stretch.end; ) {
    const [a, b] = rest.map((pieces) => pieces.at(-1)!) as [Piece, Piece];
    const end = Math.min(a.end, b.end);
    const row = stretch.number + start - stretch.start;
    if ('error' in a || 'error' in b) {
      const failures = ([0, 1] as const).flatMap((side) => {
        const piece = [a, b][side]!;
        return 'error' in piece ? [[side, piece.error] as const] : [];
      });
      report.fail(1, { row }, failures);
      oneSided += 2 - failures.length;
    } else {
      const [ours, theirs] = [a, b].map((piece) =>
        piece.outputs.map((output) => sliceRows(output, start - piece.start, end - piece.start)),
      );
      const offset = start - a.start;
      let kept: Tensor[] | undefined;
      report.add(differencesOf(ours!, theirs!, tolerance), (at) => {
        kept ??= keep.map((name) => a.rows.column(name));
        return { row: row + at, id: kept.map((column) => textOf(column, offset + at)).join(' ') || undefined };
      });
    }
    for (const pieces of rest) if (pieces.at(-1)!.end === end) pieces.pop();
    start = end;
  }
  return oneSided;
}
