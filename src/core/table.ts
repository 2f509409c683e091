import { cast } from './cast.js';
import type { NumericData } from './datatype.js';
import { allocate, isFloat } from './datatype.js';
import { unreadable } from './errors.js';
import { concatRows, gather } from './rows.js';
import { numberAt, type Tensor } from './tensor.js';

/** Whether a shape has one value per row: `[N]` or `[N,1]`. */
export function isColumn(shape: readonly number[]): boolean {
  return shape.length === 1 || (shape.length === 2 && shape[1] === 1);
}

/** Columns of one datatype and length, side by side as an `[N, columns]` matrix. */
export function stackColumns(name: string, columns: readonly Tensor[]): Tensor {
  const rows = columns[0]!.shape[0]!;
  const width = columns.length;
  const { datatype } = columns[0]!;
  if (datatype !== 'BYTES' && !columns.some(({ nulls }) => nulls)) {
    const data = allocate(datatype, rows * width);
    for (const [at, column] of columns.entries()) {
      const values = column.data as NumericData;
      for (let row = 0; row < rows; row++) data[row * width + at] = values[row]!;
    }
    return { name, datatype, shape: [rows, width], data };
  }
  const endToEnd = concatRows(columns.map((column) => ({ ...column, shape: [rows] })));
  const matrix = gather(endToEnd, [rows, width], (index) => (index % width) * rows + Math.floor(index / width));
  return { ...matrix, name, parameters: undefined };
}

/** Columns as one matrix, if they have a datatype in common or doubles hold them all exactly. */
export function stackIfExact(columns: readonly Tensor[]): Tensor | undefined {
  const { datatype, mediaType, shape } = columns[0]!;
  if (!columns.every((column) => isColumn(column.shape) && column.shape[0] === shape[0])) return undefined;
  if (columns.every((column) => column.datatype === datatype && column.mediaType === mediaType)) {
    return stackColumns('', columns);
  }
  if (!columns.every(fitsDouble)) return undefined;
  return stackColumns(
    '',
    columns.map((column) => cast(column, 'FP64')),
  );
}

export function fitsDouble(tensor: Tensor): boolean {
  if (tensor.datatype === 'BYTES' || tensor.datatype === 'BOOL') return false;
  if (isFloat(tensor.datatype)) return true;
  for (let index = 0; index < tensor.data.length; index++) {
    const value = numberAt(tensor, index);
    if (!Number.isSafeInteger(Number(value)) && BigInt(Number(value)) !== BigInt(value)) return false;
  }
  return true;
}

/** Beyond this, a matrix is no table: each column costs an object and a name. */
const MAX_COLUMNS = 100_000;

/** The columns of a matrix, each of shape `[N]` and unnamed; undefined for anything that is no matrix. */
export function splitColumns(matrix: Tensor): Tensor[] | undefined {
  if ((matrix.shape[1] ?? 0) > MAX_COLUMNS) return undefined;
  if (matrix.untyped?.columns) return matrix.untyped.columns();
  if (matrix.shape.length !== 2) return undefined;
  const [rows, width] = matrix.shape as [number, number];
  return Array.from({ length: width }, (_, column) => ({
    ...gather(matrix, [rows], (row) => row * width + column),
    name: '',
  }));
}

const MAX_SPARSE_CELLS = 500_000;

/** Gaps are filled, so rows that share no keys or are mostly short would make a table of the square of the body's size. */
export function refuseMostlyEmpty(rows: number, columns: number, given: number): void {
  if (rows * columns <= Math.max(MAX_SPARSE_CELLS, 10 * given)) return;
  throw unreadable(`the ${rows} rows would make a mostly empty table; send fewer rows at a time`, 'too_large');
}
