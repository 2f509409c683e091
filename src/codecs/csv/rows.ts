import { CsvError, parse } from 'csv-parse/sync';
import { badRequest, type GatewayError, unreadable } from '../../core/errors.js';
import { isNumeric } from './numbers.js';

export interface Row {
  /** Where it starts in the file, from 1. */
  readonly line: number;
  readonly cells: readonly string[];
  /** The line has nothing on it, not even a delimiter or a pair of quotes. */
  readonly blank: boolean;
}

/** A cell costs far more to read than a number in JSON, and other callers wait meanwhile, so there is a lower limit. */
export const MAX_CELLS = 500_000;
const DELIMITERS = [',', ';', '\t', '|'];
const SAMPLE_LINES = 50;
const SAMPLE_LENGTH = 65_536;
const LINE_BREAK = /\r\n|\n|\r/;
const NOT_IN_UTF8 = Buffer.of(0xff);

const QUOTE_PROBLEMS: Readonly<Record<string, string>> = {
  CSV_QUOTE_NOT_CLOSED: 'opens a quote that is never closed',
  INVALID_OPENING_QUOTE: 'has a quote inside an unquoted cell',
};

/** Splits a file into rows of cells, with the spaces around unquoted cells removed. */
export function readRows(bytes: Buffer, mayHaveHeader: boolean): { rows: Row[]; delimiter: string } {
  const whole = decode(bytes);
  // Excel's way to state the delimiter. The line break stays, so that lines keep their numbers.
  const stated = /^sep=([,;\t|])(?=[\r\n])/i.exec(whole);
  const text = whole.slice(stated?.[0].length);
  const delimiter = stated?.[1] ?? findDelimiter(text, mayHaveHeader);
  const extents = extentsOf(text, delimiter);
  const all = parseCells(text, delimiter, extents);
  const rows = extents.map(({ line, start, end, hasQuote }) => {
    const cells = all.slice(start, end);
    return { line, cells, blank: !hasQuote && cells.length <= 1 && !cells[0] };
  });
  return { rows, delimiter };
}

function decode(bytes: Buffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw badRequest('the CSV is not valid UTF-8; save it as UTF-8');
  }
}

/** Where a row's cells are among all the cells of its file. */
interface Extent {
  readonly line: number;
  readonly start: number;
  end: number;
  hasQuote: boolean;
}

/** Counts each row's cells, so that too many are refused before any is made. */
function extentsOf(text: string, delimiter: string): Extent[] {
  let row: Extent = { line: 1, start: 0, end: 1, hasQuote: false };
  const extents = [row];
  let line = 1;
  let quoted = false;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') {
      quoted = !quoted;
      row.hasQuote = true;
    } else if (char === '\n' || (char === '\r' && text[at + 1] !== '\n')) {
      line++;
      if (quoted || at === text.length - 1) continue;
      row = { line, start: row.end, end: row.end + 1, hasQuote: false };
      extents.push(row);
    } else if (char === delimiter && !quoted) row.end++;
    if (row.end > MAX_CELLS) throw tooManyCells();
  }
  return extents;
}

/**
 * The file is parsed as one long record. Otherwise the library builds an error, stack trace and all, for each row
 * whose width is not that of the first, and 200 kB of blank lines take many seconds.
 */
function parseCells(text: string, delimiter: string, extents: readonly Extent[]): string[] {
  try {
    const delimiters = [delimiter, '\r\n', '\n', '\r'];
    return parse(text, { delimiter: delimiters, record_delimiter: NOT_IN_UTF8, trim: true })[0] ?? [];
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const { line } = extents.findLast(({ start }) => start <= Number(error.index))!;
    const problem = QUOTE_PROBLEMS[error.code] ?? 'has text after a closing quote';
    throw badRequest(`CSV line ${line} ${problem}; put the whole cell in quotes and double each quote within it`);
  }
}

export function tooManyCells(): GatewayError {
  return unreadable(`the CSV has more than ${MAX_CELLS} cells; send fewer rows at a time, or JSON`, 'too_large');
}

/** The delimiter that gives the most lines one width, then the most numbers; a comma where that settles nothing. */
function findDelimiter(text: string, mayHaveHeader: boolean): string {
  const lines = text
    .slice(0, SAMPLE_LENGTH)
    .replace(/"([^"]*)("|$)/g, (_, cell: string) => (isNumeric(cell) ? '0' : 'text'))
    .split(LINE_BREAK)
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
