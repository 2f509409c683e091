import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { records, toJsonRows } from '../../codecs/json/from-tensor.js';
import { jsonText } from '../../codecs/json/write.js';
import { ParquetFile } from '../../codecs/parquet/read.js';
import { messageOf } from '../../core/errors.js';
import type { Tensor } from '../../core/tensor.js';
import type { Reader } from './block.js';
import { BLOCK_BYTES, BLOCK_ROWS, rowsOfTable } from './block.js';

/** A decimal may have more digits than any datatype. */
const asWritten = (column: Tensor): Tensor => (column.untyped ? toJsonRows(column) : column);

export async function openParquet(path: string): Promise<Reader> {
  const { size } = statSync(path);
  const file = await ParquetFile.open((position, length) => readAt(path, position, Math.min(length, size)), size);
  const { row_groups: groups, num_rows: total } = file.metadata;
  return {
    columns: file.columns.map(({ element }) => element.name),
    async *blocks() {
      let groupStart = 0;
      for (const group of groups) {
        const rows = Number(group.num_rows);
        const values = group.columns.reduce((sum, { meta_data }) => sum + Number(meta_data?.num_values ?? 0), 0);
        const rowBytes = Math.max(Number(group.total_byte_size), 8 * values) / rows;
        const blockRows = Math.min(BLOCK_ROWS, Math.ceil(BLOCK_BYTES / rowBytes));
        const first = groupStart + 1;
        const columns = file.readerOf(
          group,
          (error, start) => new Error(`${path}: its rows from ${first + start} on cannot be read: ${messageOf(error)}`),
        );
        for (let at = 0; at < rows; at += blockRows) {
          const count = Math.min(blockRows, rows - at);
          yield {
            count,
            bytes: (size * count) / Number(total),
            read: async (start, end) => rowsOfTable(columns(at + start, at + end), undefined, asWritten),
            textOf: async (row) => jsonText(records(columns(at + row, at + row + 1), { bytes: 'b64' })).slice(1, -1),
          };
        }
        groupStart += rows;
      }
    },
  };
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
