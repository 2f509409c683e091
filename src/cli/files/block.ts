import type { Payload } from '../../core/inference.js';
import type { Tensor } from '../../core/tensor.js';

/** A run of a file's rows. Nothing of it is parsed before it is asked for. */
export interface Block {
  readonly count: number;
  /** The size in the file of its rows, and of what came between them and the block before. */
  readonly bytes: number;
  /** It rejects with a GatewayError where one of these rows is to blame, and with any other for the file as a whole. */
  read(start: number, end: number): Promise<Rows>;
  /** A row as the file has it. */
  textOf(row: number): Promise<string>;
}

export interface Rows {
  /** The request that they make, of the columns that `choose` picks. */
  payload(choose: (names: readonly string[]) => readonly string[]): Payload;
  /** A column with its values as the file has them. */
  column(name: string): Tensor;
}

export interface Reader {
  /** Those that a row may have. */
  readonly columns: readonly string[];
  blocks(): AsyncIterable<Block>;
}

export const BLOCK_ROWS = 4096;
export const BLOCK_BYTES = 4 * 2 ** 20;

/** Rows that come as named columns, in an order. `kept` gives a column's values as they were written. */
export function rowsOfTable(
  columns: readonly Tensor[],
  form: string | undefined,
  kept: (column: Tensor) => Tensor,
): Rows {
  const byName = new Map(columns.map((column) => [column.name, column]));
  return {
    payload: (choose) => ({
      inputs: choose([...byName.keys()]).map((name) => byName.get(name)!),
      table: 'ordered',
      form,
    }),
    column: (name) => kept(byName.get(name)!),
  };
}
