import { type DecodedArray, type FileMetaData, parquetMetadataAsync, type RowGroup, type SchemaTree } from 'hyparquet';
import { assembleColumn } from 'hyparquet/src/assemble.js';
import { GatewayError, messageOf, quote, unreadable } from '../../core/errors.js';
import type { Room } from '../../core/memory/budget.js';
import { TooHeavy } from '../../core/memory/budget.js';
import { concatRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { byteSize, isBytes } from '../../core/tensor.js';
import { toJsonRows } from '../json/from-tensor.js';
import { inferTensor } from '../json/infer.js';
import { parseRows } from '../json/json-rows.js';
import { auditFooter, auditPages } from './audit.js';
import { unannotated } from './cells.js';
import { Chunk, type ReadAt } from './chunk.js';
import { PARSERS, tensorOfColumn } from './columns.js';
import { Schema } from './schema.js';

/** pandas stores an index that is not a plain count under such a name. */
const INDEX = /^__index_level_\d+__$/;

/** Gives any run of one row group's rows, of one column. */
export type GroupReader = (name: string, start: number, end: number) => Tensor;

export class ParquetFile {
  readonly names: readonly string[];
  readonly rawSchema: Schema;
  readonly #columns: ReadonlyMap<string, { stated: SchemaTree; raw: SchemaTree }>;

  private constructor(
    private readonly read: ReadAt,
    readonly metadata: FileMetaData,
  ) {
    this.rawSchema = new Schema(metadata.schema.map(unannotated));
    const [stated, raw] = [new Schema(metadata.schema).root.children, this.rawSchema.root.children];
    this.#columns = new Map(stated.map((column, at) => [column.element.name, { stated: column, raw: raw[at]! }]));
    if (this.#columns.size < stated.length) throw new Error('two of its columns have the same name');
    this.names = [...this.#columns.keys()].filter((name) => !INDEX.test(name));
  }

  static async open(read: ReadAt, byteLength: number): Promise<ParquetFile> {
    const slice = (start: number, end = byteLength) => new Uint8Array(read(start, end - start)).buffer;
    const metadata = await parquetMetadataAsync({ byteLength, slice }).catch((cause: unknown) => {
      throw new Error("it does not end in Parquet's footer, so it is cut short, damaged or of another format", {
        cause,
      });
    });
    return new ParquetFile(read, metadata);
  }

  readerOf(group: RowGroup): GroupReader {
    const chunks = new Map(this.names.map((name): [string, Chunk[]] => [name, []]));
    for (const { meta_data: column, file_path } of group.columns) {
      if (!column || file_path) throw new Error('a column is encrypted, or kept in another file');
      const { path_in_schema: path } = column;
      chunks.get(path[0]!)?.push(new Chunk(this.read, column, this.rawSchema.pathTo(path)));
    }
    return (name, start, end) => {
      const { stated, raw } = this.#columns.get(name)!;
      try {
        return tensorOfColumn(stated, valuesOf(raw, chunks.get(name)!, start, end));
      } catch (error) {
        if (error instanceof GatewayError || error instanceof TooHeavy) throw error;
        throw new Error(`column ${quote(name)}: ${messageOf(error)}`);
      }
    };
  }
}

function valuesOf(column: SchemaTree, chunks: readonly Chunk[], start: number, end: number): DecodedArray {
  if (chunks.length === 0) throw new Error('a row group lacks it');
  if (column.children.length === 0 && column.element.repetition_type !== 'REPEATED')
    return chunks[0]!.values(start, end);
  const leaves = new Map(chunks.map((chunk) => [chunk.path, chunk.levels(start, end)]));
  return assembleColumn(column, leaves, PARSERS, start, end);
}

/** A request's body as a table. */
export async function readParquet(bytes: Buffer, room: Room): Promise<Tensor[]> {
  try {
    auditFooter(bytes);
    const file = await ParquetFile.open((at, length) => bytes.subarray(at, at + length), bytes.length);
    auditPages(bytes, file.metadata, file.rawSchema, room);
    const groups = file.metadata.row_groups
      .filter(({ num_rows }) => num_rows > 0)
      .map((group) => {
        const read = file.readerOf(group);
        return file.names.map((name) => read(name, 0, Number(group.num_rows)));
      });
    if (groups.length === 0 || file.names.length === 0) throw new Error('it has no rows');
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
