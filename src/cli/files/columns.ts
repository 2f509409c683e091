import { isUtf8 } from 'node:buffer';
import { inferTensor } from '../../codecs/json/infer.js';
import { parseRows } from '../../codecs/json/json-rows.js';
import type { Datatype } from '../../core/datatype.js';
import { commonDatatype } from '../../core/datatype.js';
import { fitsDouble, isColumn } from '../../core/table.js';
import type { Tensor } from '../../core/tensor.js';
import { isAllNull, isBytes, JSON_ROWS } from '../../core/tensor.js';

/** A column of the output. Its type is one that suits all the tables. */
export interface OutputColumn {
  readonly name: string;
  /** Undefined where only JSON can hold all its cells. */
  readonly datatype: Datatype | undefined;
  /** How many lists deep its cells are. */
  readonly depth: number;
  readonly isBinary: boolean;
}

export interface TableWriter {
  /** It has a tensor of the same number of rows for each column. */
  write(table: readonly Tensor[]): void;
  /** Gives what the user should know of the file. */
  finish(): string | undefined;
}

export type Append = (bytes: Uint8Array) => void;

export function columnsOf(tables: Iterable<readonly Tensor[]>, first: readonly string[]): OutputColumn[] {
  const columns = new Map<string, OutputColumn | undefined>(first.map((name) => [name, undefined]));
  /** Those with a whole number that a double would round. */
  const wide = new Set<string>();
  for (const table of tables) {
    for (const given of table) {
      const tensor = typedCells(given);
      const { name, shape, mediaType } = tensor;
      const known = columns.get(name);
      const depth = isColumn(shape) && tensor === given ? 0 : shape.length - 1;
      if (tensor.datatype.endsWith('INT64') && !fitsDouble(tensor)) wide.add(name);
      const types = [tensor.datatype, known?.datatype];
      const common = commonDatatype(types);
      const isLossy = (common === 'FP64' && wide.has(name)) || (common !== 'UINT64' && types.includes('UINT64'));
      const fits = mediaType !== JSON_ROWS && (!known || (known.datatype && known.depth === depth));
      const datatype = fits && !isLossy ? common : undefined;
      const isBinary = known?.isBinary || (isBytes(tensor.data) && !tensor.data.every((bytes) => isUtf8(bytes)));
      columns.set(name, isAllNull(tensor) ? known : { name, datatype, depth, isBinary });
    }
  }
  return Array.from(columns, ([name, column]) => column ?? { name, datatype: 'BYTES', depth: 0, isBinary: false });
}

/** JSON cells as a tensor of their own type, where they have one. */
export function typedCells(tensor: Tensor): Tensor {
  if (tensor.mediaType !== JSON_ROWS) return tensor;
  const typed = { ...inferTensor(tensor.name, parseRows(tensor)), untyped: undefined };
  const isFine = (numeral: string) => numeral.replace(/\./, '').replace(/^0+|0+$/g, '').length > 17;
  const isTooFine =
    typed.datatype === 'FP64' &&
    (tensor.data as Buffer[]).some((cell) =>
      cell
        .toString('latin1')
        .match(/[\d.]{18,}/g)
        ?.some(isFine),
    );
  return isTooFine ? tensor : typed;
}

export function nullColumn(name: string, rows: number): Tensor {
  return { name, datatype: 'FP64', shape: [rows], data: new Float64Array(rows), nulls: new Uint8Array(rows).fill(1) };
}
