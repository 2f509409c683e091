import { CsvError, parse } from 'csv-parse/sync';
import { badRequest, GatewayError } from '../../core/errors.js';
import { isNumeric } from './numbers.js';

export interface Row {
  /** Where it starts in the file, from 1. */
  readonly line: number;
  readonly cells: readonly string[];
  /** The line has nothing on it, not even a delimiter or a pair of quotes. */
  readonly blank: boolean;
}

/** Every cell is a string object while the file is read, so their number has a limit of its own. */
export const MAX_CELLS = 2_000_000;
const DELIMITERS = [',', ';', '\t', '|'];
const SAMPLE_LINES = 50;
const SAMPLE_LENGTH = 65_536;
const LINE_BREAK = /\r\n|\n|\r/;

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
  checkCellCount(text, delimiter);

  let lines: string[] | undefined;
  let next = 1;
  const rows = parseRecords(text, delimiter).map((cells) => {
    const line = next;
    next += linesIn(cells);
    if (cells.length > 1 || cells[0] !== '') return { line, cells, blank: false };
    lines ??= text.split(LINE_BREAK, MAX_CELLS);
    return { line, cells, blank: !lines[line - 1]?.includes('"') };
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

function linesIn(cells: readonly string[]): number {
  let lines = 1;
  for (const cell of cells) if (LINE_BREAK.test(cell)) lines += cell.split(LINE_BREAK).length - 1;
  return lines;
}

function parseRecords(text: string, delimiter: string): string[][] {
  const options = { delimiter, record_delimiter: ['\r\n', '\n', '\r'], relax_column_count: true, trim: true };
  try {
    return parse(text, options);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    // The library reports where it gave up, which for an open quote is the end of the file.
    const sound = error.records ? parse(text, { ...options, to: Number(error.records) }) : [];
    const line = sound.reduce((sum, cells) => sum + linesIn(cells), 1);
    const problem = QUOTE_PROBLEMS[error.code] ?? 'has text after a closing quote';
    throw badRequest(`CSV line ${line} ${problem}; put the whole cell in quotes and double each quote within it`);
  }
}

export function tooManyCells(): GatewayError {
  return new GatewayError('too_large', `the CSV has more than ${MAX_CELLS} cells; send fewer rows at a time`);
}

function checkCellCount(text: string, delimiter: string): void {
  if (text.length < MAX_CELLS) return;
  let cells = 0;
  let quoted = false;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') quoted = !quoted;
    const ends = char === '\n' || (char === '\r' && text[at + 1] !== '\n') || (char === delimiter && !quoted);
    if (ends && ++cells > MAX_CELLS) throw tooManyCells();
  }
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
