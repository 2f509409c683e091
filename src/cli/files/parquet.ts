import { closeSync, openSync, readSync, statSync } from 'node:fs';
import type { RowGroup } from 'hyparquet';
import { rowOf, toJsonRows } from '../../codecs/json/from-tensor.js';
import { jsonText, type Writable } from '../../codecs/json/write.js';
import { type GroupReader, ParquetFile } from '../../codecs/parquet/read.js';
import { GatewayError, messageOf } from '../../core/errors.js';
import { collectGarbage } from '../../core/garbage.js';
import { NO_BODY } from '../../core/message.js';
import type { Tensor } from '../../core/tensor.js';
import type { Block, Reader } from './block.js';
import { BLOCK_BYTES, BLOCK_ROWS, payloadOfTable } from './block.js';
import { textOf } from './text-writer.js';

/** More than are under way at once, by default. */
const RECENT_BLOCKS = 8;
/** Such a group starts with a full dictionary for each column. They are to take the room of the last one's pages. */
const LARGE_GROUP_BYTES = 32 * 2 ** 20;

export async function openParquet(path: string): Promise<Reader> {
  const { size } = statSync(path);
  const file = await ParquetFile.open((position, length) => readAt(path, position, Math.min(length, size)), size);
  const { row_groups: groups, num_rows: total } = file.metadata;
  return {
    columns: file.names,
    async *blocks() {
      // Blocks that are done with can linger, and must not keep their group's pages. A late one opens its group again.
      const readers = new Map<RowGroup, GroupReader>();
      const readerOf = (group: RowGroup) => readers.get(group) ?? readers.set(group, file.readerOf(group)).get(group)!;
      const recent: RowGroup[] = [];
      let groupStart = 0;
      for (const group of groups) {
        const rows = Number(group.num_rows);
        const values = group.columns.reduce((sum, { meta_data }) => sum + Number(meta_data?.num_values ?? 0), 0);
        const rowBytes = Math.max(Number(group.total_byte_size), 8 * values) / rows;
        const blockRows = Math.min(BLOCK_ROWS, Math.ceil(BLOCK_BYTES / rowBytes));
        const first = groupStart + 1;
        if (rows * rowBytes >= LARGE_GROUP_BYTES) collectGarbage();
        for (let at = 0; at < rows; at += blockRows) {
          const count = Math.min(blockRows, rows - at);
          recent.splice(0, recent.push(group) - RECENT_BLOCKS);
          for (const other of readers.keys()) if (!recent.includes(other)) readers.delete(other);
          yield blockOf(file.names, count, (size * count) / Number(total), (name, start, end) => {
            try {
              return readerOf(group)(name, at + start, at + end);
            } catch (error) {
              if (error instanceof GatewayError) throw error;
              throw new Error(`${path}: its rows from ${first + at + start} on cannot be read: ${messageOf(error)}`);
            }
          });
        }
        groupStart += rows;
      }
    },
  };
}

/** Only the columns that are asked for are decoded, so no other can stop a run. */
function blockOf(names: readonly string[], count: number, bytes: number, read: GroupReader): Block {
  return {
    count,
    bytes,
    read: async (start, end) => ({
      payload: payloadOfTable(names, (name) => read(name, start, end)),
      column: (name, isTyped) => asWritten(read(name, start, end), isTyped),
    }),
    async textOf(row) {
      const cellOf = (name: string): Writable => {
        try {
          return rowOf(read(name, row, row + 1), 0, { bytes: 'b64' });
        } catch (error) {
          return { unreadable: messageOf(error) };
        }
      };
      return jsonText(new Map(names.map((name) => [name, cellOf(name)])));
    },
  };
}

/** Decimals and nested cells are JSON, since no one datatype holds all that they may be. */
function asWritten(column: Tensor, asText = false): Tensor {
  if (!column.untyped) return column;
  const cells = toJsonRows(column);
  if (!asText) return cells;
  const texts = Array.from({ length: cells.data.length }, (_, row) => textOf(cells, row));
  const data = texts.map((text) => (text === null ? NO_BODY : Buffer.from(text)));
  const nulls = Uint8Array.from(texts, (text) => Number(text === null));
  return { name: column.name, datatype: 'BYTES', shape: cells.shape, data, nulls };
}

/** A block may be read after its file has been left for the next, so none is held open. */
function readAt(path: string, position: number, length: number): Uint8Array {
  const file = openSync(path, 'r');
  try {
    const bytes = Buffer.allocUnsafeSlow(length);
    return bytes.subarray(0, readSync(file, bytes, 0, length, position));
  } finally {
    closeSync(file);
  }
}
