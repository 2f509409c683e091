import { existsSync, statSync } from 'node:fs';
import { isCaptureFile } from '../../codecs/capture.js';
import { suggest } from '../../config/problems.js';
import { messageOf, quote } from '../../core/errors.js';
import type { Block, Reader } from './block.js';
import { openCsv } from './csv.js';
import type { Escape } from './csv-quotes.js';
import { formatOf } from './formats.js';
import { openJsonLines } from './json-lines.js';
import { type Part, partsIn, withValues } from './parts.js';

/** Some rows of a block. `number` is that of the first among all of the input's, from 1. */
export interface Stretch {
  readonly block: Block;
  readonly start: number;
  readonly end: number;
  readonly number: number;
  /** The share of the work that is done with it. */
  readonly done: number;
}

export interface Shard {
  readonly index: number;
  readonly count: number;
}

export interface InputOptions {
  readonly keep?: readonly string[];
  readonly escape?: Escape;
}

/** A file, or a folder of them as Spark and `capture` write one. */
export class Input {
  readonly parts: readonly Part[];

  constructor(
    path: string,
    private readonly options: InputOptions,
    private readonly say: (text: string) => void,
  ) {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) throw new Error(`no file at ${path}`);
    const { size, mtimeMs } = stats;
    this.parts = stats.isDirectory() ? partsIn(path) : [{ path, size, mtimeMs, values: new Map() }];
    if (this.parts.length === 0) throw new Error(`${path} has no files`);
    for (const part of this.parts) formatOf(part.path);
  }

  /** Its rows in order, from after the first `skipped` of the shard. Shards are runs of equal length. */
  async *stretches(shard: Shard = { index: 0, count: 1 }, skipped = 0): AsyncGenerator<Stretch> {
    let [first, last] = [0, Infinity];
    if (shard.count > 1) {
      let total = 0;
      for await (const { count } of this.#blocks(shard)) total += count;
      [first, last] = [shard.index, shard.index + 1].map((index) => Math.floor((total * index) / shard.count)) as [
        number,
        number,
      ];
    }
    const size = this.parts.reduce((sum, part) => sum + part.size, 0);
    let [rows, bytes] = [0, 0];
    for await (const block of this.#blocks(shard)) {
      const [start, end] = [Math.max(0, first + skipped - rows), Math.min(block.count, last - rows)];
      bytes += block.bytes;
      const done = shard.count > 1 ? (rows + end - first) / (last - first) : Math.min(1, bytes / size);
      if (start < end) yield { block, start, end, number: rows + start + 1, done };
      rows += block.count;
      if (rows >= last) return;
    }
  }

  async *#blocks(shard: Shard): AsyncGenerator<Block> {
    for (const { path: file, size, values } of this.parts) {
      // Spark leaves an empty file for a partition without rows.
      if (this.parts.length > 1 && size === 0) continue;
      try {
        const reader = withValues(await open(file, this.options.escape), values);
        const absent = this.options.keep?.find((name) => !reader.columns.includes(name));
        if (absent !== undefined)
          throw new Error(`it has no column ${quote(absent)} to keep${hintFor(absent, file, reader)}`);
        yield* reader.blocks();
      } catch (error) {
        if (existsSync(file)) throw new Error(`${file}: ${messageOf(error)}`);
        // Shards are counted in rows, which would shift.
        if (!isCaptureFile(file) || shard.count > 1 || this.parts.length === 1)
          throw new Error(`${file} was removed before it was read; give a copy that nothing changes`);
        this.say(`leaving out ${file}, which its capture has removed since the start`);
      }
    }
  }
}

async function open(file: string, escaping?: Escape): Promise<Reader> {
  const format = formatOf(file);
  if (format === 'parquet') return (await import('./parquet.js')).openParquet(file);
  return format === 'jsonl' ? openJsonLines(file) : openCsv(file, escaping);
}

function hintFor(absent: string, file: string, { columns }: Reader): string {
  const mayBeTitle = columns.length === 1 && ['csv', 'tsv'].includes(formatOf(file));
  if (mayBeTitle) return `, but only ${quote(columns[0]!)}; remove any title above the header`;
  return suggest(absent, columns.slice(0, 100));
}
