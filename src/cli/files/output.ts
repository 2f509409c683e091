import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { endStretch } from '../../core/memory/meter.js';
import type { Tensor } from '../../core/tensor.js';
import { printable } from '../printable.js';
import type { Append } from './columns.js';
import { columnsOf, nullColumn } from './columns.js';
import { formatOf } from './formats.js';
import { textWriter } from './text-writer.js';

export interface OutputOptions {
  /** The columns that come first, and are there even with no rows. */
  readonly first: readonly string[];
  readonly verbatim?: boolean;
}

/** Writes tables as one file, which has its name only once it is whole. `tables` is gone through twice. */
export async function writeTables(
  path: string,
  tables: () => Iterable<readonly Tensor[]>,
  options: OutputOptions,
): Promise<void> {
  const format = formatOf(path);
  const columns = columnsOf(oneAtATime(tables()), options.first);
  const makeWriter = format === 'parquet' ? (await import('./parquet-writer.js')).parquetWriter : textWriter;
  replaceFile(path, (append) => {
    const writer = makeWriter(columns, append, format, options.verbatim);
    for (const table of oneAtATime(tables())) {
      writer.write(
        columns.map(
          ({ name }) => table.find((tensor) => tensor.name === name) ?? nullColumn(name, table[0]!.shape[0]!),
        ),
      );
    }
    const remark = writer.finish();
    if (remark) console.error(printable(`${path}: ${remark}`));
  });
}

function* oneAtATime<Table>(tables: Iterable<Table>): Generator<Table> {
  for (const table of tables) {
    yield table;
    endStretch();
  }
}

export function replaceFile(path: string, write: (append: Append) => void): void {
  const temporary = `${path}.writing`;
  const file = openSync(temporary, 'w');
  try {
    write((bytes) => writeFileSync(file, bytes));
    fsyncSync(file);
    renameSync(temporary, path);
  } finally {
    closeSync(file);
    rmSync(temporary, { force: true });
  }
}
