import { badRequest, GatewayError, quote } from '../../core/errors.js';
import { spend } from '../../core/memory/meter.js';
import { refuseMostlyEmpty } from '../../core/table.js';
import type { Tensor } from '../../core/tensor.js';
import { columnTensor } from './column.js';
import { type DecimalMark, hasWholeNumber, isBoolean, isMissing, isNumeric, provenMarks, tokenOf } from './numbers.js';
import { isSpace, type Row, readRows } from './rows.js';

/** Room for a flattened 256x256 colour image. */
const MAX_COLUMNS = 200_000;

export const TOTAL = /^(?:grand )?(?:totals?|sum):?$/i;

/** For a file that is read in parts, each with the header above it: what the rest of it has shown. */
export interface CsvPart {
  readonly delimiter: string;
  /** For each column, cells from elsewhere in it that settle its decimal mark. */
  readonly witnesses: readonly (readonly string[])[];
  readonly rowsBefore: number;
  /** The lines between the header and this part. */
  readonly linesBefore: number;
}

/**
 * One `[N]` tensor per column, named by the header or else unnamed.
 * With 'detect', the first row is a header only if none of its cells is a number.
 */
export function readCsv(bytes: Buffer, options: { header: boolean | 'detect'; part?: CsvPart }): Tensor[] {
  const { part } = options;
  const { rows: all, delimiter } = readRows(bytes, options.header !== false, part);
  const first = all.find(hasContent);
  if (!first) throw badRequest('the CSV is empty; send at least one row');
  const header = (options.header === 'detect' ? looksLikeHeader(first.cells) : options.header) ? first : undefined;
  const rows = dataRows(header ? all.slice(all.indexOf(header) + 1) : all, first);
  if (rows.length === 0) throw badRequest(`the CSV has a header on line ${first.line} but no rows below it`);

  const lines = rows.map((row) => row.line);
  let columns = first.cells.map((cell, at) => ({
    name: header ? cell.trim() : '',
    position: at + 1,
    cells: rows.map((row) => row.cells[at] ?? ''),
  }));
  if (header) {
    // Spreadsheets save unused columns. Without a header, an empty column may be a feature that no row has.
    columns = columns.filter(({ name, cells }) => name !== '' || !cells.every(isSpace));
    if (columns.length > 1 && columns[0]!.name === '' && isRowIndex(columns[0]!.cells)) columns.shift();
    checkHeader(header, columns, rows);
  } else {
    checkHeaderless(first, columns);
  }
  checkNoTotal(rows.at(-1)!, columns);

  const evidence = columns.map(({ cells, position }) =>
    part ? cells.concat(part.witnesses[position - 1] ?? []) : cells,
  );
  const proven = evidence.map(provenMarks);
  const inFile = new Set(proven.flatMap((marks) => [...marks]));
  return columns.map((column, at) => {
    const isInDoubt = part && proven[at]!.size === 0 && looksGrouped(evidence[at]!, inFile);
    return columnTensor({
      ...column,
      lines,
      rowsBefore: part?.rowsBefore,
      commasPartCells: delimiter === ',',
      marks: possibleMarks(evidence[at]!, proven[at]!, isInDoubt ? new Set() : inFile, delimiter),
    });
  });
}

function hasContent({ cells }: Row): boolean {
  return cells.some((cell) => cell !== '');
}

export function looksLikeHeader(cells: readonly string[]): boolean {
  return !cells.some(isNumeric) && !cells.every((cell) => isMissing(cell) || isBoolean(cell));
}

/** Drops the padding around the data, and refuses a row whose meaning is in doubt: a guess would shift every answer. */
function dataRows(rows: readonly Row[], first: Row): Row[] {
  const width = first.cells.length;
  if (width > MAX_COLUMNS) throw new GatewayError('too_large', `the CSV has more than ${MAX_COLUMNS} columns`);
  const filled = rows.filter((row) => !row.blank);
  refuseMostlyEmpty(
    filled.length,
    width,
    filled.reduce((sum, { cells }) => sum + cells.length, 0),
  );
  spend(8 * width * filled.length);
  if (width === 1) {
    const start = rows.findIndex((row) => !row.blank);
    const body = rows.slice(start, rows.findLastIndex((row) => !row.blank) + 1);
    for (const row of body) checkWidth(row, first);
    const gap = rows.slice(first === body[0] ? start : 0, start + body.length).find((row) => row.blank);
    if (gap && body.length > 0) {
      throw badRequest(
        `CSV line ${gap.line} is blank in a one-column file; remove it, or write "" for a missing value`,
      );
    }
    return body;
  }
  const body = rows.slice(0, rows.findLastIndex(hasContent) + 1).filter((row) => !row.blank);
  for (const row of body) checkWidth(row, first);
  return body;
}

function checkWidth(row: Row, first: Row): void {
  const width = first.cells.length;
  if (width > 1 && !hasContent(row)) {
    throw badRequest(
      `CSV line ${row.line} has only empty cells; remove it and any title above it, or write NaN for missing values`,
    );
  }
  // Delimiters at the end of a line carry nothing, on this line or on the first.
  const surplus = row.cells.length > width ? row.cells.slice(width) : first.cells.slice(row.cells.length);
  if (surplus.every(isSpace)) return;
  throw badRequest(
    `CSV line ${row.line} has ${row.cells.length} cells, but line ${first.line} has ${width}; ` +
      'remove any title or note around the table, and put quotes around cells that hold the delimiter',
  );
}

/** pandas and R write their row numbers first, under an empty name. */
export function isRowIndex(cells: readonly string[]): boolean {
  return cells.every((cell) => /^\d+$/.test(cell)) && new Set(cells).size === cells.length;
}

function checkHeader(header: Row, columns: readonly { name: string; position: number }[], rows: readonly Row[]): void {
  const seen = new Set<string>();
  for (const { name, position } of columns) {
    if (name === '') {
      throw badRequest(
        `CSV line ${header.line} is read as the header, but gives column ${position} no name; ` +
          'name or remove that column, or remove the line if it is a title',
      );
    }
    if (seen.has(name)) {
      throw badRequest(`the CSV header on line ${header.line} has ${quote(name)} twice; give each column its own name`);
    }
    seen.add(name);
  }
  const again = columns.length > 1 && rows.find(({ cells }) => cells.every((cell, at) => cell === header.cells[at]));
  if (again) throw badRequest(`CSV line ${again.line} repeats the header; remove it`);
}

/** A line of words above columns of numbers would turn them all into text. */
function checkHeaderless(first: Row, columns: readonly { cells: readonly string[] }[]): void {
  const pandasHeader = first.cells.every((cell, at) => cell === (at === 0 ? '' : String(at - 1)));
  if (pandasHeader && columns.length > 2 && columns[0]!.cells[1] === '0') {
    throw badRequest(`CSV line ${first.line} looks like pandas' column numbers; save with header=False, index=False`);
  }
  if (!looksLikeHeader(first.cells)) return;
  const numeric = columns.filter(({ cells }) => cells.length > 1 && cells.slice(1).every(isNumeric));
  if (numeric.length > 1 && numeric.some(({ cells }) => !isMissing(cells[0]!))) {
    throw badRequest(`CSV line ${first.line} looks like a header or a title, but only data is expected; remove it`);
  }
}

/** A last row is a spreadsheet's total if it says so and one of its numbers is the sum of those above. */
function checkNoTotal(last: Row, columns: readonly { cells: readonly string[] }[]): void {
  if (!last.cells.some((cell) => TOTAL.test(cell))) return;
  const addsUp = columns.some(({ cells }) => {
    const [mark = '.'] = provenMarks(cells);
    const numbers = cells.map((cell) => Number(tokenOf(cell, mark)));
    const total = numbers.pop()!;
    const sum = numbers.reduce((a, b) => a + (b || 0), 0);
    return numbers.filter(Boolean).length > 1 && Math.abs(sum - total) < 1e-6 * Math.abs(total);
  });
  if (addsUp) throw badRequest(`CSV line ${last.line} is a total of the rows above it; remove it`);
}

/** In a whole file, `950` and `1.234` with no other fraction outweigh another column's `1.1`, which may be an id. */
function looksGrouped(cells: readonly string[], marks: ReadonlySet<DecimalMark>): boolean {
  return [...marks].some((mark) => cells.some((cell) => cell.includes(mark))) && hasWholeNumber(cells);
}

/** What settles a number such as `1,500`: its own column first, then the rest of the file, then the delimiter. */
export function possibleMarks(
  cells: readonly string[],
  inColumn: ReadonlySet<DecimalMark>,
  inFile: ReadonlySet<DecimalMark>,
  delimiter: string,
): DecimalMark[] {
  if (inColumn.size > 0) return [...inColumn];
  const hasComma = cells.some((cell) => cell.includes(','));
  if (!hasComma && delimiter === ',') return ['.'];
  // Another column's `1,2` may be text, which is too little to make a thousand of `1.234`.
  if (inFile.size > 0 && (hasComma || inFile.has('.') || hasWholeNumber(cells))) return [...inFile];
  if (inFile.size > 0) return ['.', ','];
  return hasComma || delimiter === ';' ? ['.', ','] : ['.'];
}
