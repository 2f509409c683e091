import { isUtf8 } from 'node:buffer';
import type { Datatype } from '../../core/datatype.js';
import type { Tensor, TensorData } from '../../core/tensor.js';
import { COMMA } from '../json/ascii.js';
import { FLOAT_TOKEN, HUGE_TOKEN, readNumbers } from '../json/read-number.js';
import { isNearTie } from '../json/store-token.js';
import { type Column, columnTensor } from './column.js';
import { isNumeric, provenMarks } from './numbers.js';
import type { CsvPart } from './read.js';
import { isRowIndex, possibleMarks } from './read.js';

const LF = 0x0a;
const CR = 0x0d;
const QUOTE = 0x22;

/**
 * What `readCsv` gives for part of a file, several times as fast, where that is as a program writes it: commas, no
 * quotes, full lines and some column of plain numbers. Those are read from the bytes, with no string for each cell.
 * It is undefined for anything else.
 */
export function readPlainCsv(
  names: readonly string[],
  body: Buffer,
  count: number,
  part: CsvPart,
): Tensor[] | undefined {
  const width = names.length;
  const isHeaderPlain = names.every(
    (name, at) => name === name.trim() && !isNumeric(name) && (name !== '' || at === 0),
  );
  if (part.delimiter !== ',' || part.witnesses.flat().join('').includes(',') || !isHeaderPlain || width === 1)
    return undefined;
  if (new Set(names).size < width || body.includes(QUOTE) || !isUtf8(body)) return undefined;

  // These hold the cells column by column.
  const values = new Float64Array(count * width);
  const [starts, ends] = [new Int32Array(count * width), new Int32Array(count * width)];
  const spellings = new Int32Array(width);
  const isText = new Uint8Array(width);
  const sink = { values, words: new DataView(body.buffer, body.byteOffset, body.length), count: 0, spelling: 0 };
  let at = 0;
  for (let row = 0; row < count; row++) {
    for (let column = 0; column < width; column++) {
      const cell = column * count + row;
      starts[cell] = at;
      if (!isText[column]) {
        sink.count = cell;
        sink.spelling = 0;
        const end = readNumbers(body, at, sink, 0);
        spellings[column]! |= sink.spelling;
        if (end < 0 || !endsCell(body[end]) || sink.spelling & HUGE_TOKEN) isText[column] = 1;
        else at = end;
      }
      while (!endsCell(body[at])) at++;
      ends[cell] = at;
      if ((body[at] === COMMA) !== column < width - 1) return undefined;
      at += body[at] === CR && body[at + 1] === LF ? 2 : 1;
    }
  }
  if (at < body.length || !isText.subarray(names[0] === '' ? 1 : 0).includes(0)) return undefined;

  const lines = Array.from({ length: count }, (_, row) => part.linesBefore + 2 + row);
  const columnAt = (at: number): Column => {
    const cells = lines.map((_, row) => body.toString('utf8', starts[at * count + row], ends[at * count + row]));
    const marks = possibleMarks(cells, provenMarks(cells), new Set(), ',');
    return {
      name: names[at]!,
      position: at + 1,
      cells,
      lines,
      marks,
      rowsBefore: part.rowsBefore,
      commasPartCells: true,
    };
  };
  if (names[0] === '' && !isRowIndex(columnAt(0).cells)) return undefined;
  return names.flatMap((name, at) => {
    if (name === '') return [];
    const slowly = () => columnTensor(columnAt(at));
    if (isText[at]) return slowly();
    return numbersOf(name, values.subarray(at * count, (at + 1) * count), (spellings[at]! & FLOAT_TOKEN) !== 0, slowly);
  });
}

function endsCell(byte: number | undefined): boolean {
  return byte === COMMA || byte === LF || byte === CR || byte === undefined;
}

function numbersOf(name: string, values: Float64Array, hasFloats: boolean, slowly: () => Tensor): Tensor {
  const shape = [values.length];
  const typed = (datatype: Datatype): TensorData | undefined => {
    if (datatype === 'FP64') return values;
    if (datatype === 'INT64' && !hasFloats) return wholes(values);
    // Near a tie, only the digits tell which way to round.
    if (datatype !== 'FP32' || hasTie(values)) return undefined;
    return new Float32Array(values);
  };
  const as = (datatype: Datatype, boundName: string): Tensor => {
    const data = typed(datatype);
    return data ? { name: boundName, datatype, shape, data } : slowly().untyped!.as(datatype, boundName);
  };
  return { ...as(hasFloats ? 'FP64' : 'INT64', name), untyped: { as } };
}

function wholes(values: Float64Array): BigInt64Array {
  const data = new BigInt64Array(values.length);
  for (let row = 0; row < values.length; row++) data[row] = BigInt(values[row]!);
  return data;
}

function hasTie(values: Float64Array): boolean {
  for (let row = 0; row < values.length; row++) if (isNearTie(values[row]!, 'FP32')) return true;
  return false;
}
