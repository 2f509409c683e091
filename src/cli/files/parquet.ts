import { asyncBufferFromFile } from 'hyparquet';
import { records, toJsonRows } from '../../codecs/json/from-tensor.js';
import { jsonText } from '../../codecs/json/write.js';
import { ParquetFile } from '../../codecs/parquet/read.js';
import { lazily } from '../../core/concurrency.js';
import { messageOf } from '../../core/errors.js';
import type { Tensor } from '../../core/tensor.js';
import type { Reader } from './block.js';
import { BLOCK_BYTES, BLOCK_ROWS, rowsOfTable } from './block.js';

/** About what is decoded at a time, since one row group may hold a whole file. */
const WINDOW_BYTES = 32 * 2 ** 20;

/** A decimal may have more digits than any datatype. */
const asWritten = (column: Tensor): Tensor => (column.untyped ? toJsonRows(column) : column);

export async function openParquet(path: string): Promise<Reader> {
  const bytes = await asyncBufferFromFile(path);
  const file = await ParquetFile.open(bytes);
  const { row_groups: groups, num_rows: total } = file.metadata;
  return {
    columns: file.columns.map(({ element }) => element.name),
    async *blocks() {
      let groupStart = 0;
      for (const group of groups) {
        const rows = Number(group.num_rows);
        const values = group.columns.reduce((sum, { meta_data }) => sum + Number(meta_data?.num_values ?? 0), 0);
        const rowBytes = Math.max(Number(group.total_byte_size), 8 * values) / rows;
        const windowRows = Math.ceil(WINDOW_BYTES / rowBytes);
        const blockRows = Math.min(BLOCK_ROWS, Math.ceil(BLOCK_BYTES / rowBytes));
        for (let from = 0; from < rows; from += windowRows) {
          const [first, length] = [groupStart + from, Math.min(windowRows, rows - from)];
          const window = lazily(() =>
            file.window(first, first + length).catch((error: unknown) => {
              throw new Error(`${path}: its rows from ${first + 1} on cannot be read: ${messageOf(error)}`);
            }),
          );
          for (let at = 0; at < length; at += blockRows) {
            const count = Math.min(blockRows, length - at);
            const columns = async (start: number, end: number) => (await window())(at + start, at + end);
            yield {
              count,
              bytes: (bytes.byteLength * count) / Number(total),
              read: async (start, end) => rowsOfTable(await columns(start, end), undefined, asWritten),
              textOf: async (row) => jsonText(records(await columns(row, row + 1), { bytes: 'b64' })).slice(1, -1),
            };
          }
        }
        groupStart += rows;
      }
    },
  };
}
