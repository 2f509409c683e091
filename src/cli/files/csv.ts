import { open } from 'node:fs/promises';
import { witnessesOf } from '../../codecs/csv/numbers.js';
import { readPlainCsv } from '../../codecs/csv/plain.js';
import { type CsvPart, readCsv, TOTAL } from '../../codecs/csv/read.js';
import { findDelimiter, isSpace, readRows, STATED_DELIMITER } from '../../codecs/csv/rows.js';
import { isUtf16 } from '../../codecs/utf16.js';
import { cast } from '../../core/cast.js';
import { attempt, badRequest, GatewayError } from '../../core/errors.js';
import { commonRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import type { Block, Reader } from './block.js';
import { payloadOfTable } from './block.js';
import { type Escape, quoteWatcher, withDoubledQuotes } from './csv-quotes.js';
import { formatOf } from './formats.js';
import type { TextRecords } from './records.js';
import { ESCAPE_HINT, firstRun, recordsOf, textOfRecord } from './records.js';

const SAMPLE_BYTES = 2 ** 20;
const [LF, CR] = [0x0a, 0x0d];
/** A first line with no tab and another delimiter, as when pandas saves a `.tsv` without `sep`. */
const OTHER_HEADER = /^(?![^\r\n]*\t)[^\r\n]*[,;|]/;

/** A CSV with a header, read by the same rules as a request's body. */
export async function openCsv(path: string, escaping?: Escape): Promise<Reader> {
  const standard = (records: Buffer) => (escaping === 'backslash' ? withDoubledQuotes(records) : records);
  const { head, length } = await endsOf(path);
  if (isUtf16(head)) throw new Error('it is UTF-16; save it as UTF-8');
  const sample = new TextDecoder().decode(standard(head));
  const stated = STATED_DELIMITER.exec(sample);
  const delimiter =
    stated?.[1] ?? (formatOf(path) === 'tsv' && !OTHER_HEADER.test(sample) ? '\t' : findDelimiter(sample, true));
  const splitting = {
    length,
    newline: head.includes(CR) && !head.includes(LF) ? CR : LF,
    goesOn: quoteWatcher(path, delimiter, escaping),
  };

  const first = await firstRun(path, splitting);
  const place = stated ? 1 : 0;
  if (!first || first.starts.length <= place) throw new Error('it is empty; it needs a header');
  const { bytes, starts, ends, lines } = first;
  const header = Buffer.concat([
    standard(bytes.subarray(starts[place], ends[place])),
    Buffer.from(ends[place] === length ? '\n' : ''),
  ]);
  const cellsOf = (text: Buffer) => readRows(text, true, { delimiter }).rows.flatMap(({ cells }) => cells);
  const names = cellsOf(header);
  const isPadded = header.includes(', ');

  const sampled = starts
    .map((start, at) => attempt(() => cellsOf(standard(bytes.subarray(start, ends[at])))) ?? [])
    .slice(place + 1);
  const witnesses = names.map((_, at) => witnessesOf(sampled.map((cells) => cells[at] ?? '')));
  const headerLine = lines[place]!;

  function readQuoted(body: Buffer, part: CsvPart): Tensor[] {
    try {
      return readCsv(Buffer.concat([header, body]), { header: true, part });
    } catch (error) {
      const maybeEscaped = error instanceof GatewayError && escaping === undefined && body.includes('\\"');
      throw maybeEscaped ? error.with(`${error.message}, ${ESCAPE_HINT}`) : error;
    }
  }

  function blockOf(records: TextRecords, skipped: number, rowsBefore: number, isLast: boolean): Block {
    const count = records.starts.length - skipped;
    return {
      count,
      bytes: records.bytes.length,
      textOf: async (row) => textOfRecord(records, skipped + row),
      async read(start, end) {
        const line = records.lines[skipped + start]!;
        const body = standard(records.bytes.subarray(records.starts[skipped + start], records.ends[skipped + end - 1]));
        const part = { delimiter, witnesses, rowsBefore: rowsBefore + start, linesBefore: line - 2 };
        if (end - start === 1 && /^[\s,;|]*$/.test(body.toString('latin1')))
          throw badRequest(`CSV line ${line} is empty`);
        if (isLast && end === count && rowsBefore + end > 2)
          refuseTotal(
            records,
            attempt(() => cellsOf(standard(records.bytes.subarray(records.starts.at(-1))))),
          );
        const columns = (isPadded ? undefined : readPlainCsv(names, body, end - start, part)) ?? readQuoted(body, part);
        if (commonRows(columns) !== end - start)
          throw badRequest(`CSV line ${line} is not one row; look at its line breaks`);
        const byName = new Map(columns.map((column) => [column.name, column]));
        const columnOf = (name: string) => byName.get(name)!;
        return {
          payload: payloadOfTable([...byName.keys()], columnOf, 'csv'),
          column: (name) => cast(columnOf(name), 'BYTES'),
        };
      },
    };
  }

  return {
    columns: names.map((name) => name.trim()).filter(Boolean),
    async *blocks() {
      let rows = 0;
      let held: TextRecords | undefined;
      const next = (records: TextRecords, isLast: boolean): Block => {
        const block = blockOf(records, records.lines.findLastIndex((line) => line <= headerLine) + 1, rows, isLast);
        rows += block.count;
        return block;
      };
      // In a file of one column, a blank line is a row without its value.
      for await (const records of recordsOf(path, { ...splitting, keepsBlanks: names.length === 1 })) {
        if (held) yield next(held, false);
        held = records;
      }
      yield next(held!, true);
    },
  };
}

function refuseTotal({ lines }: TextRecords, cells: readonly string[] = []): void {
  if (cells.length > 1 && TOTAL.test(cells.find((cell) => !isSpace(cell)) ?? '')) {
    throw badRequest(`CSV line ${lines.at(-1)} is the last, and looks like a total of the rows above it; remove it`);
  }
}

/** The start of a file, and its length without the empty rows that a spreadsheet saves at the end. */
async function endsOf(path: string): Promise<{ head: Buffer; length: number }> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    const count = Math.min(size, SAMPLE_BYTES);
    const readAt = async (position: number) => (await file.read(Buffer.alloc(count), 0, count, position)).buffer;
    const [head, tail] = [await readAt(0), await readAt(size - count)];
    const content = tail.findLastIndex((byte) => byte > 0x20 && !',;|'.includes(String.fromCharCode(byte)));
    const end = tail.findIndex((byte, at) => at > content && (byte === LF || byte === CR));
    return { head, length: end < 0 ? size : size - count + end };
  } finally {
    await file.close();
  }
}
