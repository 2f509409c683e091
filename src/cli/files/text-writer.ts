import { isUtf8 } from 'node:buffer';
import { rowOf } from '../../codecs/json/from-tensor.js';
import { jsonText, Writer } from '../../codecs/json/write.js';
import { writeElement } from '../../codecs/json/write-element.js';
import { isColumn } from '../../core/table.js';
import type { Tensor } from '../../core/tensor.js';
import { isBytes, JSON_ROWS } from '../../core/tensor.js';
import type { Append, OutputColumn, TableWriter } from './columns.js';
import type { Format } from './formats.js';

const LF = 0x0a;
const OPTIONS = { bytes: 'b64' } as const;
/** What a spreadsheet would run, as opposed to a negative number, a telephone number or a handle. */
const FORMULA = /^\s*(=.|[-+@].*[(|!])/s;
const NEEDS_QUOTES = /[",;\t|\r\n]|^\s|\s$|^$/;

export function textWriter(
  columns: readonly OutputColumn[],
  append: Append,
  format: Format,
  verbatim = false,
): TableWriter {
  return format === 'jsonl'
    ? jsonLinesWriter(append)
    : csvWriter(columns, append, format === 'tsv' ? '\t' : ',', verbatim);
}

/** `[N,1]` is a value for each row. */
function plain(tensor: Tensor): Tensor {
  return isColumn(tensor.shape) ? { ...tensor, shape: [tensor.shape[0]!] } : tensor;
}

function jsonLinesWriter(append: Append): TableWriter {
  return {
    write(table) {
      const writer = new Writer('quoted');
      const tensors = table.map(plain);
      for (let row = 0; row < tensors[0]!.shape[0]!; row++) {
        writer.value(new Map(tensors.map((tensor) => [tensor.name, rowOf(tensor, row, OPTIONS)])));
        writer.byte(LF);
      }
      append(writer.toBuffer());
    },
    finish: () => undefined,
  };
}

/** A list or an object is JSON in one cell. */
function csvWriter(
  columns: readonly OutputColumn[],
  append: Append,
  delimiter: string,
  verbatim: boolean,
): TableWriter {
  let formulas = 0;
  const writeText = (writer: Writer, given: string): void => {
    const isFormula = !verbatim && FORMULA.test(given);
    const text = isFormula ? `'${given}` : given;
    formulas += Number(isFormula);
    const cell = NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    writer.at += writer.reserve(3 * cell.length).write(cell, writer.at);
  };
  const writeCell = (writer: Writer, tensor: Tensor, row: number): void => {
    const { data, shape, nulls } = tensor;
    const text = isBytes(data) ? textOf(tensor, row) : undefined;
    if (text === null || (shape.length === 1 && nulls?.[row])) writer.ascii(columns.length === 1 ? '""' : '');
    else if (text !== undefined) writeText(writer, text);
    else if (shape.length === 1) writeElement(writer, tensor, row, undefined);
    else {
      writer.ascii('"');
      writer.value(rowOf(tensor, row));
      writer.ascii('"');
    }
  };
  const writeLines = (count: number, cell: (writer: Writer, column: number, row: number) => void): void => {
    const writer = new Writer();
    for (let row = 0; row < count; row++) {
      for (let column = 0; column < columns.length; column++) {
        cell(writer, column, row);
        writer.byte(column < columns.length - 1 ? delimiter.charCodeAt(0) : LF);
      }
    }
    append(writer.toBuffer());
  };

  writeLines(1, (writer, column) => writeText(writer, columns[column]!.name));
  return {
    write(table) {
      const tensors = table.map(plain);
      writeLines(tensors[0]!.shape[0]!, (writer, column, row) => writeCell(writer, tensors[column]!, row));
    },
    finish: () =>
      formulas > 0
        ? `${formulas} of its cells would run as formulas, so they begin with '; --verbatim leaves that out`
        : undefined,
  };
}

/** A row of a BYTES tensor: text as it is, and anything else as JSON. */
export function textOf(tensor: Tensor, row: number): string | null {
  const { data, shape, mediaType, nulls } = tensor;
  const bytes = data[row] as Buffer;
  if (shape.length === 1 && nulls?.[row]) return null;
  if (isBytes(data) && shape.length === 1 && mediaType !== JSON_ROWS && isUtf8(bytes)) return bytes.toString();
  const json = jsonText(rowOf(plain(tensor), row, OPTIONS));
  return json === 'null' || json.startsWith('"') ? JSON.parse(json) : json;
}
