import { basename } from 'node:path';
import { quote } from '../../core/errors.js';
import type { Splitting } from './records.js';

/** What comes before a quote within a quoted cell. Spark's default is a backslash, which it then doubles too. */
export type Escape = 'quote' | 'backslash';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const SPARK_PART = /^part-\d+-.+c\d{3}\.\w+$/;
const QUOTED_CELL = /"[^"\\]*(?:\\.[^"\\]*)*"?/gs;
const ESCAPED = /\\(["\\])/g;

/** Whole records with backslashes for escapes, as everyone else would have written them. */
export function withDoubledQuotes(records: Buffer): Buffer {
  if (!records.includes(BACKSLASH)) return records;
  const rewritten = (cell: string) => cell.replace(ESCAPED, (_, letter: string) => (letter === '"' ? '""' : letter));
  return Buffer.from(records.toString('latin1').replace(QUOTED_CELL, rewritten), 'latin1');
}

/** Whether a record ends within a quoted cell. A quote in the middle of a cell, as in `5" disk`, opens nothing. */
export function quoteWatcher(path: string, delimiter: string, escaping?: Escape): NonNullable<Splitting['goesOn']> {
  const mark = delimiter.charCodeAt(0);
  const isInDoubt = escaping === undefined && SPARK_PART.test(basename(path));
  let seen: Buffer | undefined;
  let [record, next, openedAt, closedAt] = [-1, -1, -1, -2];
  let isOpen = false;
  return (bytes, start, end) => {
    if (bytes !== seen) next = bytes.indexOf(QUOTE, start);
    if (bytes !== seen || start !== record) [seen, record, isOpen, closedAt] = [bytes, start, false, -2];
    for (; next >= 0 && next < end; next = bytes.indexOf(QUOTE, next + 1)) {
      if (!isOpen) {
        isOpen = closedAt === next - 1 || startsCell(bytes, start, next, mark);
        openedAt = next;
      } else if (escaping !== 'backslash' || !isEscaped(bytes, next)) {
        if (isInDoubt) refuseEscapes(bytes.toString('utf8', openedAt, next + 1));
        [isOpen, closedAt] = [false, next];
      }
    }
    return isOpen;
  };
}

function startsCell(bytes: Buffer, start: number, at: number, mark: number): boolean {
  let before = at - 1;
  while (before >= start && (bytes[before] === 0x20 || bytes[before] === 0x3d)) before--;
  return before < start || bytes[before] === mark || (before === 2 && bytes[0] === 0xef);
}

function isEscaped(bytes: Buffer, at: number): boolean {
  let backslashes = 0;
  while (bytes[at - backslashes - 1] === BACKSLASH) backslashes++;
  return backslashes % 2 === 1;
}

/** Such a cell has one value if Spark was left to its default, and another if it was not. */
function refuseEscapes(cell: string): void {
  if (cell.search(ESCAPED) < 0) return;
  throw new Error(
    `a backslash in the cell that starts ${quote(cell.slice(1, -1))} may be Spark's escape; ` +
      `pass --escape backslash, or --escape quote if the table was saved with escape='"'`,
  );
}
