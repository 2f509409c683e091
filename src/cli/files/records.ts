import { createReadStream, statSync } from 'node:fs';
import { parseJson } from '../../codecs/json/read.js';
import { badRequest, messageOf } from '../../core/errors.js';
import type { Json } from '../../core/json.js';
import { BLOCK_BYTES, BLOCK_ROWS } from './block.js';

const LF = 0x0a;
const MAX_RECORD_BYTES = 64 * 2 ** 20;
export const ESCAPE_HINT = 'or pass --escape backslash if Spark wrote the file';

/** Some records of a text file. Those between them were blank. */
export interface TextRecords {
  readonly bytes: Buffer;
  readonly starts: readonly number[];
  /** Past each one's line break. */
  readonly ends: readonly number[];
  /** The line on which each starts, from 1. */
  readonly lines: readonly number[];
}

export interface Splitting {
  /** The byte that ends a line. */
  readonly newline?: number;
  /** Where the last record ends, if not at the end of the file. */
  readonly length?: number;
  readonly keepsBlanks?: boolean;
  /** Whether a record that reaches from `start` to `end` goes on past that line break. */
  goesOn?(bytes: Buffer, start: number, end: number): boolean;
}

/** Cuts a file into runs of whole records. */
export async function* recordsOf(path: string, splitting: Splitting = {}): AsyncGenerator<TextRecords> {
  const { newline = LF, length = statSync(path).size, keepsBlanks = false, goesOn } = splitting;
  let rest = Buffer.alloc(0);
  let line = 1;

  function* cut(bytes: Buffer, isLast: boolean): Generator<TextRecords> {
    let run = { starts: [] as number[], ends: [] as number[], lines: [] as number[] };
    let [from, start] = [0, 0];
    for (let end = 0, breaks = 0; end < bytes.length; ) {
      end = bytes.indexOf(newline, end) + 1 || (isLast ? bytes.length : 0);
      if (end === 0) break;
      breaks++;
      if (goesOn?.(bytes, start, end)) {
        if (!isLast || end < bytes.length) continue;
        if (breaks > 1)
          throw new Error(
            `line ${line} opens a quote that is never closed, so no row after it can be read; close it, ${ESCAPE_HINT}`,
          );
      }
      if (keepsBlanks || bytes[start]! > 0x20 || bytes.toString('latin1', start, end).trim() !== '') {
        run.starts.push(start - from);
        run.ends.push(end - from);
        run.lines.push(line);
      }
      [start, line, breaks] = [end, line + breaks, 0];
      if (run.starts.length < BLOCK_ROWS) continue;
      yield { ...run, bytes: bytes.subarray(from, start) };
      [run, from] = [{ starts: [], ends: [], lines: [] }, start];
    }
    if (run.starts.length > 0) yield { ...run, bytes: bytes.subarray(from, start) };
    rest = Buffer.from(bytes.subarray(start));
    if (rest.length > MAX_RECORD_BYTES) {
      throw new Error(`the row that starts on line ${line} is over 64 MiB; look for a quote that is never closed`);
    }
  }

  if (length === 0) return;
  let left = length;
  for await (const chunk of createReadStream(path, { highWaterMark: BLOCK_BYTES, end: length - 1 })) {
    left -= chunk.length;
    yield* cut(Buffer.concat([rest, chunk]), left === 0);
  }
  if (left > 0) throw new Error('it became shorter while it was read');
}

/** It reads no more of the file than that. */
export async function firstRun(path: string, splitting?: Splitting): Promise<TextRecords | undefined> {
  for await (const run of recordsOf(path, splitting)) return run;
  return undefined;
}

export function textOfRecord({ bytes, starts, ends }: TextRecords, row: number): string {
  return bytes.toString('utf8', starts[row], ends[row]).replace(/\r?\n$|\r$/, '');
}

export function lineOf({ bytes, starts, ends, lines }: TextRecords, row: number): Json {
  try {
    return parseJson(bytes.subarray(starts[row], ends[row]));
  } catch (error) {
    throw badRequest(`line ${lines[row]}: ${messageOf(error)}`);
  }
}
