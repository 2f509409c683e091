import {
  type AsyncBuffer,
  type ColumnData,
  type DecodedArray,
  type FileMetaData,
  flatten,
  parquetMetadataAsync,
  parquetRead,
  parquetSchema,
  type SchemaTree,
} from 'hyparquet';
import { mapLimited } from '../../core/concurrency.js';
import { GatewayError, messageOf, unreadable } from '../../core/errors.js';
import type { Room } from '../../core/memory/budget.js';
import { TooHeavy } from '../../core/memory/budget.js';
import { concatRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { byteSize, isBytes } from '../../core/tensor.js';
import { toJsonRows } from '../json/from-tensor.js';
import { inferTensor } from '../json/infer.js';
import { parseRows } from '../json/json-rows.js';
import { auditParquet } from './audit.js';
import { isDecimal, PARSERS, tensorOfColumn } from './columns.js';
import { COMPRESSORS } from './compressors.js';

/** pandas stores an index that is not a plain count under such a name. */
const INDEX = /^__index_level_\d+__$/;

/** Rows of one row group, decoded. It gives any run of them as columns. */
export type Window = (start: number, end: number) => Tensor[];

export class ParquetFile {
  readonly columns: readonly SchemaTree[];

  private constructor(
    private readonly file: AsyncBuffer,
    readonly metadata: FileMetaData,
  ) {
    this.columns = parquetSchema(metadata).children.filter(({ element }) => !INDEX.test(element.name));
  }

  static async open(file: AsyncBuffer): Promise<ParquetFile> {
    return new ParquetFile(file, await parquetMetadataAsync(file));
  }

  async window(rowStart: number, rowEnd: number): Promise<Window> {
    // The reader would make doubles of decimals.
    const isOwn = (element: FileMetaData['schema'][number]) =>
      this.columns.some((column) => column.element === element);
    const schema = this.metadata.schema.map((element) =>
      isDecimal(element) && isOwn(element)
        ? { ...element, converted_type: undefined, logical_type: undefined }
        : element,
    );
    const options = {
      file: this.file,
      metadata: { ...this.metadata, schema },
      compressors: COMPRESSORS,
      parsers: PARSERS,
    };
    // Pages stay apart, since the reader would box every number to join them.
    const pages = await mapLimited(this.columns, 1, async ({ element }) => {
      const own: ColumnData[] = [];
      await parquetRead({ ...options, columns: [element.name], rowStart, rowEnd, onChunk: (page) => own.push(page) });
      return own;
    });
    if (pages.some((own) => !own[0] || own[0].rowStart > rowStart || own.at(-1)!.rowEnd < rowEnd))
      throw new Error('its columns are of unequal lengths');
    return (start, end) =>
      this.columns.map((column, at) => tensorOfColumn(column, rowsOf(pages[at]!, rowStart + start, rowStart + end)));
  }
}

function rowsOf(pages: readonly ColumnData[], start: number, end: number): DecodedArray {
  const own = pages.filter(({ rowStart, rowEnd }) => rowStart < end && rowEnd > start);
  return flatten(
    own.map(({ columnData, rowStart }) => columnData.slice(Math.max(0, start - rowStart), end - rowStart)),
  );
}

/** A request's body as a table. */
export async function readParquet(bytes: Buffer, room: Room): Promise<Tensor[]> {
  try {
    const slice = (start: number, end?: number) => new Uint8Array(bytes.subarray(start, end)).buffer;
    const file = await ParquetFile.open({ byteLength: bytes.length, slice });
    auditParquet(bytes, file.metadata, room);
    const groups: Tensor[][] = [];
    let start = 0;
    for (const count of file.metadata.row_groups.map(({ num_rows }) => Number(num_rows)).filter(Boolean)) {
      groups.push((await file.window(start, start + count))(0, count));
      start += count;
    }
    if (groups.length === 0 || file.columns.length === 0) throw new Error('it has no rows');
    // A dictionary's strings are stored once, and sent on once for each row.
    for (const column of groups.flat()) if (isBytes(column.data)) room(byteSize(column));
    return groups.length === 1 ? groups[0]! : groups[0]!.map((_, at) => joined(groups.map((group) => group[at]!)));
  } catch (error) {
    if (error instanceof GatewayError || error instanceof TooHeavy) throw error;
    throw unreadable(`the body cannot be read as Parquet: ${messageOf(error).slice(0, 200)}`);
  }
}

/** Lists and decimals are typed by their values, which has to be by those of all the groups. */
function joined(parts: readonly Tensor[]): Tensor {
  if (!parts[0]!.untyped) return concatRows(parts);
  return inferTensor(parts[0]!.name, parseRows(concatRows(parts.map((part) => toJsonRows(part)))));
}
