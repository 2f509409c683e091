import { ByteWriter, type ColumnSource, ParquetWriter } from 'hyparquet-writer';
import { cast } from '../../core/cast.js';
import type { Datatype, NumericDatatype } from '../../core/datatype.js';
import { isFloat } from '../../core/datatype.js';
import { collectGarbage } from '../../core/garbage.js';
import { concatRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { isAllNull, isBytes, numberAt } from '../../core/tensor.js';
import type { Append, OutputColumn, TableWriter } from './columns.js';
import { typedCells } from './columns.js';
import { textOf } from './text-writer.js';

type SchemaElement = ConstructorParameters<typeof ParquetWriter>[0]['schema'][number];

const GROUP_ROWS = 65_536;
const GROUP_VALUES = 2 ** 20;

const TYPES: Readonly<Record<NumericDatatype, Pick<SchemaElement, 'type' | 'converted_type'>>> = {
  BOOL: { type: 'BOOLEAN' },
  INT8: { type: 'INT32', converted_type: 'INT_8' },
  INT16: { type: 'INT32', converted_type: 'INT_16' },
  INT32: { type: 'INT32' },
  INT64: { type: 'INT64' },
  UINT8: { type: 'INT32', converted_type: 'UINT_8' },
  UINT16: { type: 'INT32', converted_type: 'UINT_16' },
  UINT32: { type: 'INT32', converted_type: 'UINT_32' },
  UINT64: { type: 'INT64', converted_type: 'UINT_64' },
  FP16: { type: 'FLOAT' },
  BF16: { type: 'FLOAT' },
  FP32: { type: 'FLOAT' },
  FP64: { type: 'DOUBLE' },
};

const STORED_ALIKE: readonly Datatype[] = ['INT32', 'INT64', 'FP32', 'FP64'];

export function parquetWriter(columns: readonly OutputColumn[], append: Append): TableWriter {
  const bytes = new ByteWriter();
  const schema = [
    { name: 'root', num_children: columns.length },
    ...columns.flatMap((column) => elementsOf(column, column.name)),
  ];
  const writer = new ParquetWriter({ writer: bytes, schema, statistics: false });
  let tables: (readonly Tensor[])[] = [];
  let [rows, values] = [0, 0];
  const flush = (): void => {
    if (rows === 0) return;
    const columnData = columns.map(({ name, datatype }, at) => ({
      name,
      data: cellsOf(
        tables.map((table) => table[at]!),
        columns[at]!,
      ),
      // Looking for repeats among floats takes longer than writing them.
      encoding: datatype && isFloat(datatype) ? ('PLAIN' as const) : undefined,
    }));
    void writer.write({ columnData, rowGroupSize: Infinity });
    [tables, rows, values] = [[], 0, 0];
  };
  const drain = (): void => {
    append(new Uint8Array(bytes.buffer, 0, bytes.index));
    bytes.index = 0;
  };
  return {
    write(table) {
      tables.push(table);
      rows += table[0]!.shape[0]!;
      for (const { data } of table) values += data.length;
      if (rows < GROUP_ROWS && values < GROUP_VALUES) return;
      flush();
      drain();
      // A group's cells live long enough to count as old, and V8 would let those of several groups pile up.
      collectGarbage();
    },
    finish() {
      flush();
      void writer.finish();
      drain();
      return undefined;
    },
  };
}

/** A column that only JSON can hold is text. */
function elementsOf(column: OutputColumn, name: string, depth = column.datatype ? column.depth : 0): SchemaElement[] {
  const { datatype = 'BYTES', isBinary } = column;
  const own = { name, repetition_type: 'OPTIONAL' } as const;
  if (depth > 0) {
    const list = { name: 'list', repetition_type: 'REPEATED', num_children: 1 } as const;
    return [{ ...own, converted_type: 'LIST', num_children: 1 }, list, ...elementsOf(column, 'element', depth - 1)];
  }
  if (datatype !== 'BYTES') return [{ ...own, ...TYPES[datatype] }];
  return [{ ...own, type: 'BYTE_ARRAY', converted_type: isBinary && column.datatype ? undefined : 'UTF8' }];
}

/** Plain numbers are handed over as they are stored, and all else cell by cell. */
function cellsOf(parts: readonly Tensor[], column: OutputColumn): ColumnSource['data'] {
  const isPlain = ({ datatype, nulls, shape }: Tensor) => datatype === column.datatype && !nulls && shape.length === 1;
  if (STORED_ALIKE.includes(column.datatype!) && parts.every(isPlain)) return concatRows(parts).data as Float64Array;
  const cells: unknown[] = [];
  for (const part of parts) addCells(cells, part, column);
  return cells;
}

function addCells(cells: unknown[], given: Tensor, { datatype, depth, isBinary }: OutputColumn): void {
  const rows = given.shape[0]!;
  const typed = datatype && typedCells(given);
  if (!typed || isAllNull(typed)) {
    for (let row = 0; row < rows; row++) cells.push(typed ? null : textOf(given, row));
    return;
  }
  const tensor = cast(typed, datatype);
  const { data, nulls, shape } = tensor;
  let at = 0;
  const next = (axis: number): unknown => {
    if (axis <= depth) {
      const list = new Array<unknown>(shape[axis]!);
      for (let item = 0; item < list.length; item++) list[item] = next(axis + 1);
      return list;
    }
    const index = at++;
    if (nulls?.[index]) return null;
    if (isBytes(data)) return isBinary ? data[index] : data[index]!.toString();
    return datatype === 'BOOL' ? data[index] === 1 : numberAt(tensor, index);
  };
  for (let row = 0; row < rows; row++) cells.push(next(1));
}
