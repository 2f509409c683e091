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
  /** The request that they make, of the columns that `choose` picks. The `unplaced` have no position among the rest. */
  payload(choose: (names: readonly string[], unplaced?: readonly string[]) => readonly string[]): Payload;
  /** A column with its values as the file has them. `isTyped` says that its type must not depend on those values. */
  column(name: string, isTyped?: boolean): Tensor;
}

export interface Reader {
  /** Those that a row may have. */
  readonly columns: readonly string[];
  blocks(): AsyncIterable<Block>;
}

export const BLOCK_ROWS = 4096;
export const BLOCK_BYTES = 4 * 2 ** 20;

/** The request that named columns make, in their order. */
export function payloadOfTable(
  names: readonly string[],
  column: (name: string) => Tensor,
  form?: string,
): Rows['payload'] {
  return (choose) => ({ inputs: choose(names).map(column), table: 'ordered', form });
}
