import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { unescape as percentDecoded } from 'node:querystring';
import { isCaptureFile } from '../../codecs/capture.js';
import { columnTensor } from '../../codecs/csv/column.js';
import { cast, misfit } from '../../core/cast.js';
import type { Datatype } from '../../core/datatype.js';
import { attempt, quote } from '../../core/errors.js';
import type { Tensor } from '../../core/tensor.js';
import type { Block, Reader, Rows } from './block.js';

// A table as Spark, pandas and DuckDB save one: a folder of files, or of folders named `column=value`.

const PARTITION = /^([^.=][^=]*)=(.*)$/s;
const NULL = '__HIVE_DEFAULT_PARTITION__';
/** Such a table has files of past versions and failed writes, and only its log says which those are. */
const LOGS = ['_delta_log', '.hoodie', '_spark_metadata'];

export interface Part {
  readonly path: string;
  readonly size: number;
  readonly mtimeMs: number;
  /** The columns that the folders above it stand for. A null is empty. */
  readonly values: ReadonlyMap<string, string>;
}

/** The files below a folder, in order of name. */
export function partsIn(folder: string, values: Part['values'] = new Map()): Part[] {
  return readdirSync(folder)
    .sort()
    .flatMap((name) => {
      const path = join(folder, name);
      if (LOGS.includes(name))
        throw new Error(`${folder} has ${name}, so its files may hold stale rows; export the table as plain Parquet`);
      const [, column, value] = PARTITION.exec(name) ?? [];
      if (column !== undefined && statSync(path).isDirectory())
        return partsIn(path, new Map(values).set(percentDecoded(column), value === NULL ? '' : percentDecoded(value!)));
      if (/^[._]/.test(name)) return [];
      // A capture that is running removes its oldest files.
      const stats = statSync(path, { throwIfNoEntry: !isCaptureFile(name) });
      if (stats?.isDirectory())
        throw new Error(`${path} is a folder within the input, and is not named column=value; give it by itself`);
      return stats ? [{ path, size: stats.size, mtimeMs: stats.mtimeMs, values }] : [];
    });
}

/** Adds a part's columns to its rows, unless the file has them itself. */
export function withValues(reader: Reader, all: Part['values']): Reader {
  const values = new Map([...all].filter(([name]) => !reader.columns.includes(name)));
  if (values.size === 0) return reader;
  const blockOf = (block: Block): Block => ({
    ...block,
    read: async (start, end) => rowsOf(await block.read(start, end), end - start, values),
  });
  return {
    columns: [...reader.columns, ...values.keys()],
    async *blocks() {
      for await (const block of reader.blocks()) yield blockOf(block);
    },
  };
}

function rowsOf(rows: Rows, count: number, values: Part['values']): Rows {
  const columnOf = (name: string) => repeated(name, values.get(name)!, count);
  return {
    payload(choose) {
      let chosen: readonly string[] = [];
      const payload = rows.payload((names) => {
        chosen = choose(names, [...values.keys()]);
        return chosen.filter((name) => !values.has(name));
      });
      return { ...payload, inputs: [...payload.inputs, ...chosen.filter((name) => values.has(name)).map(columnOf)] };
    },
    column: (name, isTyped) => (values.has(name) ? cast(columnOf(name), 'BYTES') : rows.column(name, isTyped)),
  };
}

/** A folder's name has no type, so it is read as a CSV's cell is. */
function repeated(name: string, value: string, count: number): Tensor {
  const cells = Array<string>(count).fill(value);
  const guess = columnTensor({ name, cells, position: 1, lines: [], marks: ['.'], commasPartCells: true });
  const as = (datatype: Datatype, renamed: string): Tensor => {
    const typed = attempt(() => guess.untyped!.as(datatype, renamed));
    if (!typed) throw misfit(`the partition's ${quote(name)}`, quote(value), datatype);
    return typed;
  };
  return { ...guess, untyped: { as } };
}
