import { badRequest } from '../../core/errors.js';
import { OBJECT_BYTES, spend } from '../../core/memory/meter.js';
import { isUtf16 } from '../utf16.js';
import { isNumeric } from './numbers.js';

export interface Row {
  /** Where it starts in the file, from 1. */
  readonly line: number;
  readonly cells: readonly string[];
  /** The line has nothing on it, not even a delimiter or a pair of quotes. */
  readonly blank: boolean;
}

/** A cell is a string, and has a place in its row and in its column. */
const CELL_BYTES = 48;
const DELIMITERS = [',', ';', '\t', '|'];
const SAMPLE_LINES = 50;
const SAMPLE_LENGTH = 65_536;
const LINE_BREAKS = /\r\n|\n|\r/g;
const FIRST_ROW = /(?:[^"\r\n]+|"[^"]*"?)+/;
const QUOTE = 0x22;
const LF = 0x0a;
const CR = 0x0d;

export const STATED_DELIMITER = /^sep=([,;\t|])(?=[\r\n])/i;

/** Splits a file into rows of cells. */
export function readRows(
  bytes: Buffer,
  mayHaveHeader: boolean,
  { delimiter: known, linesBefore = 0 }: { readonly delimiter?: string; readonly linesBefore?: number } = {},
): { rows: Row[]; delimiter: string } {
  const whole = decode(bytes);
  // Excel's way to state the delimiter. The line break stays, so that lines keep their numbers.
  const stated = STATED_DELIMITER.exec(whole);
  const text = whole.slice(stated?.[0].length);
  const delimiter = stated?.[1] ?? known ?? findDelimiter(text, mayHaveHeader);
  return { rows: split(text, delimiter, mayHaveHeader, linesBefore), delimiter };
}

function decode(bytes: Buffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw badRequest(`the CSV is ${isUtf16(bytes) ? 'UTF-16' : 'not valid UTF-8'}; save it as UTF-8`);
  }
}

/** Whether the spaces around a column's unquoted cells are padding: its name has one before it, or all but the first do. */
function paddingOf(text: string, delimiter: string, mayHaveHeader: boolean): (column: number) => boolean {
  const [first = ''] = FIRST_ROW.exec(text.slice(0, SAMPLE_LENGTH)) ?? [];
  const cells = first.replace(/"[^"]*"?/g, '""').split(delimiter);
  const spaced = cells.map((cell) => cell.startsWith(' '));
  if (!spaced.includes(true, 1)) return () => false;
  if (!spaced.includes(false, 1)) return () => true;
  return (column) => mayHaveHeader && spaced[column] === true;
}

function split(text: string, delimiter: string, mayHaveHeader: boolean, linesBefore: number): Row[] {
  const rows: Row[] = [];
  const mark = delimiter.charCodeAt(0);
  const isPadded = paddingOf(text, delimiter, mayHaveHeader);
  let line = 1;

  for (let at = 0; at < text.length; at++, line++) {
    spend(2 * OBJECT_BYTES);
    const row = { line, cells: [] as string[], blank: true };
    for (let end = at; ; at = ++end) {
      spend(CELL_BYTES);
      let code = text.charCodeAt(end);
      while (end < text.length && code !== mark && code !== LF && code !== CR && code !== QUOTE)
        code = text.charCodeAt(++end);
      let cell = text.slice(at, end);
      if (code === QUOTE) {
        ({ cell, end } = readQuoted(text, cell, end, mark, row.line));
        line += cell.match(LINE_BREAKS)?.length ?? 0;
        row.blank = false;
      } else if (isPadded(row.cells.length)) cell = cell.trim();
      row.cells.push(cell);
      if (text.charCodeAt(end) === mark) continue;
      at = text.startsWith('\r\n', end) ? end + 1 : end;
      break;
    }
    if (row.blank && row.cells.every(isSpace)) row.cells.fill('');
    row.blank &&= row.cells.length === 1 && row.cells[0] === '';
    if (rows.push(row) === 1) line += linesBefore;
  }
  return rows;
}

/** Such a cell is text in a column of text, and padding outside the table. */
export function isSpace(cell: string): boolean {
  return cell.trim() === '';
}

/** Reads on from the opening quote at `start`. Excel writes `="007"` for a number that is to stay text. */
function readQuoted(
  text: string,
  before: string,
  start: number,
  mark: number,
  line: number,
): { cell: string; end: number } {
  const refuse = (problem: string) =>
    badRequest(`CSV line ${line} ${problem}; put the whole cell in quotes and double each quote within it`);
  if (before.trim() !== '' && before !== '=') throw refuse('has a quote inside an unquoted cell');
  let close = text.indexOf('"', start + 1);
  while (close >= 0 && text.charCodeAt(close + 1) === QUOTE) close = text.indexOf('"', close + 2);
  if (close < 0) throw refuse('opens a quote that is never closed');
  let end = close + 1;
  while (text[end] === ' ' || (text[end] === '\t' && mark !== 0x09)) end++;
  if (end < text.length && ![mark, LF, CR].includes(text.charCodeAt(end)))
    throw refuse('has text after a closing quote');
  return { cell: text.slice(start + 1, close).replaceAll('""', '"'), end };
}

/** The delimiter that gives the most lines one width, then the most numbers; a comma where that settles nothing. */
export function findDelimiter(text: string, mayHaveHeader: boolean): string {
  const lines = text
    .slice(0, SAMPLE_LENGTH)
    .replace(/"([^"]*)("|$)/g, (_, cell: string) => (isNumeric(cell) ? '0' : 'text'))
    .split(LINE_BREAKS)
    .filter((line) => line.trim() !== '')
    .slice(0, SAMPLE_LINES);
  if (text.length > SAMPLE_LENGTH && lines.length > 1) lines.pop();

  let best = { delimiter: ',', even: 0, numeric: 0 };
  for (const delimiter of DELIMITERS) {
    const rows = lines.map((line) => line.split(delimiter));
    const widths = rows.map((row) => row.length).filter((width) => width > 1);
    const even = Math.max(0, ...widths.map((width) => widths.filter((other) => other === width).length));
    const cells = rows.filter((row) => row.length > 1).flat();
    const numeric = cells.filter((cell) => isNumeric(cell.trim())).length / cells.length;
    // Prose holds semicolons too, so they count only in a header, or between numbers on most lines.
    const credible =
      delimiter === ',' || (mayHaveHeader && (rows[0]?.length ?? 0) > 1) || (numeric > 0 && even > lines.length / 2);
    if (credible && (even > best.even || (even === best.even && numeric > best.numeric))) {
      best = { delimiter, even, numeric };
    }
  }
  return best.delimiter;
}
