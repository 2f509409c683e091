import { emptyValue, misfit, store } from '../../core/cast.js';
import { allocate, type Datatype, type NumericDatatype } from '../../core/datatype.js';
import { attempt, badRequest, quote } from '../../core/errors.js';
import { OBJECT_BYTES, spend } from '../../core/memory/meter.js';
import type { Tensor } from '../../core/tensor.js';
import { storeToken } from '../json/to-tensor.js';
import { type DecimalMark, isBoolean, isMissing, isNumeric, tokenOf } from './numbers.js';

export interface Column {
  readonly name: string;
  /** Its place in the file, from 1. */
  readonly position: number;
  readonly cells: readonly string[];
  /** The line of each cell. */
  readonly lines: readonly number[];
  /** How many rows of the file come before its first. */
  readonly rowsBefore?: number;
  /** The decimal marks that its numbers may use. A cell must have one meaning under them. */
  readonly marks: readonly DecimalMark[];
  /** Commas part the file's cells, so a comma is a decimal mark only where the model says so. */
  readonly commasPartCells: boolean;
}

const COLUMN_BYTES = 2048;
const INTEGER = /^-?\d+$/;
/** Such as a postal code, which would lose digits as a number. */
const ZERO_PADDED = /^0\d+$/;

/** The column under the datatype that its spelling suggests, with the cells kept for a declared one. */
export function columnTensor(column: Column): Tensor {
  spend(COLUMN_BYTES);
  const guess = guessDatatype(column);
  const tensor = (guess && attempt(() => readNumbers(column, guess))) ?? readText(column);
  const as = (datatype: Datatype, name: string): Tensor => {
    if (datatype === tensor.datatype) return { ...tensor, name };
    return { ...(datatype === 'BYTES' ? readText(column) : readNumbers(column, datatype)), name };
  };
  return { ...tensor, untyped: { as } };
}

function guessDatatype({ cells, marks, commasPartCells }: Column): NumericDatatype | undefined {
  const values = cells.map((cell) => cell.trim()).filter((cell) => !isMissing(cell));
  if (values.length === 0) return 'FP64';
  if (values.every(isBoolean)) return 'BOOL';
  let whole = true;
  let fitsDouble = true;
  for (const value of values) {
    const token = tokenOf(value, marks[0]!) ?? tokenOf(value, marks.at(-1)!);
    if (
      token === undefined ||
      ZERO_PADDED.test(value) ||
      /^['=]/.test(value) ||
      (commasPartCells && tokenOf(value, '.') === undefined)
    )
      return undefined;
    if (!INTEGER.test(token)) whole = false;
    else if (token.length > 15) fitsDouble &&= Number.isFinite(+token) && BigInt(+token) === BigInt(token);
  }
  if (whole) return 'INT64';
  return fitsDouble ? 'FP64' : undefined;
}

function readText({ name, cells }: Column): Tensor {
  spend(cells.length * OBJECT_BYTES);
  const nulls = cells.includes('') ? Uint8Array.from(cells, (cell) => Number(cell === '')) : undefined;
  return { name, datatype: 'BYTES', shape: [cells.length], data: cells.map((cell) => Buffer.from(cell)), nulls };
}

function readNumbers(column: Column, datatype: NumericDatatype): Tensor {
  const { name, cells, marks } = column;
  const data = allocate(datatype, cells.length);
  let nulls: Uint8Array | undefined;
  for (let row = 0; row < cells.length; row++) {
    const cell = cells[row]!.trim();
    const token = tokenOf(cell, marks[0]!);
    const other = marks[1] && tokenOf(cell, marks[1]);
    if (token && other && token !== other) {
      throw badRequest(
        `${placeOf(column, row)} is ${quote(cell)}, which could be ${token} or ${other}; ` +
          'send commas between cells, and numbers with a decimal point and no thousands separator',
      );
    }
    const number = token ?? other ?? (isBoolean(cell) ? String(Number(cell.toLowerCase() === 'true')) : undefined);
    if (number === undefined && isMissing(cell)) {
      nulls ??= new Uint8Array(cells.length);
      nulls[row] = 1;
      store(data, row, datatype, emptyValue(datatype));
    } else if (number === undefined || !storeToken(data, row, datatype, number)) {
      const error = misfit(placeOf(column, row), quote(cell), datatype);
      const mayBeHeader = row === 0 && name === '' && !isNumeric(cell);
      throw mayBeHeader ? error.with(`${error.message}, or remove the line if it is a header`) : error;
    }
  }
  return { name, datatype, shape: [cells.length], data, nulls };
}

function placeOf({ name, position, lines, rowsBefore = 0 }: Column, row: number): string {
  return `CSV row ${rowsBefore + row + 1} (line ${lines[row]}), column ${name === '' ? position : quote(name)}`;
}
