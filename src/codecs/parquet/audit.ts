import type { ColumnMetaData, FileMetaData } from 'hyparquet';
import { decompressPage } from 'hyparquet/src/datapage.js';
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from 'hyparquet/src/schema.js';
import { deserializeTCompactProtocol, readVarInt } from 'hyparquet/src/thrift.js';
import { z } from 'zod';
import type { Room } from '../../core/memory/budget.js';
import { OBJECT_BYTES, spend } from '../../core/memory/meter.js';
import { DAMAGED_HEADER, rangeOf, readerOf } from './chunk.js';
import { COMPRESSORS } from './compressors.js';
import type { Schema } from './schema.js';

// The reader believes what a file says of its own sizes, so a few bytes could have it allocate gigabytes.

/** Writers pad their last run. */
const RUN_SLACK = 4096;
/** One byte of a footer can be an object. This covers what is then held for each column, too. */
const BYTES_PER_FOOTER_BYTE = 64;
const RLE = 3;
const DICTIONARY_ENCODINGS = [2, 8];

const size = z.int().min(0);
/** Its fields go by their numbers: the sizes, and then the header of each kind of page. */
const pageHeader = z.object({
  field_2: size,
  field_3: size,
  field_5: z.object({ field_1: size, field_2: size }).optional(),
  field_7: z.object({ field_1: size }).optional(),
  field_8: z
    .object({ field_1: size, field_4: size, field_5: size, field_6: size, field_7: z.boolean().default(true) })
    .optional(),
});

/** Reports what a file's footer becomes once it is read. Its length stands before the last four bytes. */
export function auditFooter(bytes: Buffer): void {
  const length = bytes.length < 8 ? 0 : bytes.readUInt32LE(bytes.length - 8);
  if (length < bytes.length) spend(BYTES_PER_FOOTER_BYTE * length);
}

/** Asks `room` for every page of a file, and throws for a run of values that is longer than its page. */
export function auditPages(bytes: Buffer, { row_groups, num_rows }: FileMetaData, schema: Schema, room: Room): void {
  room(Number(num_rows));
  for (const { meta_data: column } of row_groups.flatMap(({ columns }) => columns)) {
    const path = schema.pathTo(column!.path_in_schema);
    const chunk = bytes.subarray(...rangeOf(column!));
    const widths = [getMaxRepetitionLevel(path), getMaxDefinitionLevel(path)].map((most) => 32 - Math.clz32(most));
    for (const reader = readerOf(chunk); reader.offset < chunk.length - 1; ) {
      const header = pageHeader.safeParse(deserializeTCompactProtocol(reader)).data;
      if (!header) throw new Error(DAMAGED_HEADER);
      const count = (header.field_5 ?? header.field_7 ?? header.field_8)?.field_1 ?? 0;
      room(Math.max(header.field_2, 8 * count, OBJECT_BYTES));
      auditPage(chunk.subarray(reader.offset, reader.offset + header.field_3), header, column!, widths, count);
      reader.offset += header.field_3;
    }
  }
}

function auditPage(
  stored: Uint8Array,
  { field_2: length, field_5: first, field_8: second }: z.output<typeof pageHeader>,
  { codec }: ColumnMetaData,
  widths: readonly number[],
  count: number,
): void {
  if (!first && !second) return;
  let rest = first ? decompressPage(stored, length, codec, COMPRESSORS) : stored;
  const take = (bytes: number): Uint8Array => {
    const part = rest.subarray(0, bytes);
    rest = rest.subarray(bytes);
    return part;
  };
  const prefix = () => readerOf(take(4)).view.getUint32(0, true);
  for (const [at, width] of widths.entries()) {
    if (width > 0) auditRuns(rest.subarray(second ? 0 : 4), width, count);
    take(second ? [second.field_6, second.field_5][at]! : width > 0 ? prefix() : 0);
  }
  const encoding = second?.field_4 ?? first!.field_2;
  if (encoding !== RLE && !DICTIONARY_ENCODINGS.includes(encoding)) return;
  if (second?.field_7) rest = decompressPage(rest, length - second.field_5 - second.field_6, codec, COMPRESSORS);
  if (encoding === RLE) auditRuns(rest.subarray(4), 1, count);
  else auditRuns(rest.subarray(1), rest[0] ?? 0, count);
}

function auditRuns(bytes: Uint8Array, width: number, count: number): void {
  const reader = readerOf(bytes);
  for (let seen = 0; seen < count && reader.offset < bytes.length; ) {
    const header = readVarInt(reader) >>> 0;
    const length = header & 1 ? 8 * (header >>> 1) : header >>> 1;
    if (length > count + RUN_SLACK) throw new Error('a run of values is longer than its page');
    reader.offset += header & 1 ? (length * width) / 8 : Math.ceil(width / 8);
    seen += length;
  }
}
