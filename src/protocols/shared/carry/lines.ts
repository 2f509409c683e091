import { isUtf8 } from 'node:buffer';
import type { Tensor } from '../../../core/tensor.js';

// CSV and JSON Lines, as the text of their lines.

const LINES = 'text/x-line';
const CELL = /(?:"((?:[^"]|"")*)"|([^",]*))(,|$)/y;

export interface Lines {
  readonly lines: readonly string[];
  /** What ends each line, and what ends the last. */
  readonly breaks: readonly [between: string, last: string];
}

/** Undefined where readers might disagree on what the lines are. */
export function linesOf(body: Buffer): Lines | undefined {
  if (!isUtf8(body)) return undefined;
  const text = body.toString();
  const between = text.includes('\r\n') ? '\r\n' : '\n';
  const last = text.endsWith(between) ? between : '';
  const lines = text.slice(0, text.length - last.length).split(between);
  const isPlain = lines.every((line) => line.trim() !== '' && !/(?!\t)[\p{Cc}\p{Zl}\p{Zp}\ufeff]/u.test(line));
  return isPlain ? { lines, breaks: [between, last] } : undefined;
}

/** The cells of a line of CSV, with a quoted one still in its quotes; undefined where its quotes are irregular. */
export function cellsOf(line: string): string[] | undefined {
  if (!line.includes('"')) return line.split(',');
  const cells: string[] = [];
  CELL.lastIndex = 0;
  for (let match = CELL.exec(line); match; match = CELL.exec(line)) {
    cells.push(match[2] ?? `"${match[1]}"`);
    if (match[3] === '') return cells;
  }
  return undefined;
}

export function lineRows(lines: readonly string[]): Tensor {
  return {
    name: '',
    datatype: 'BYTES',
    shape: [lines.length],
    data: lines.map((line) => Buffer.from(line)),
    mediaType: LINES,
  };
}

export function joinLines(head: readonly string[], { data }: Tensor, [between, last]: Lines['breaks']): Buffer {
  return Buffer.from([...head, ...(data as readonly Buffer[])].join(between) + last);
}
