import { isUtf8 } from 'node:buffer';
import type { ParquetParsers, SchemaTree } from 'hyparquet';
import { DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { emptyValue, store } from '../../core/cast.js';
import type { NumericDatatype } from '../../core/datatype.js';
import { allocate, STORAGE } from '../../core/datatype.js';
import { OBJECT_BYTES, spend } from '../../core/memory/meter.js';
import { NO_BODY } from '../../core/message.js';
import type { Tensor } from '../../core/tensor.js';
import { BINARY } from '../../core/tensor.js';
import { inferTensor } from '../json/infer.js';
import { parseJson } from '../json/read.js';
import { writeJson } from '../json/write.js';
import { asBuffer, cellOf, isDecimal } from './cells.js';

// A Parquet column's values as a tensor. Dates and times become ISO text, and decimals keep their digits.

const instant = (perSecond: bigint) => (ticks: bigint) => {
  const fraction = ((ticks % perSecond) + perSecond) % perSecond;
  const whole = new Date(Number((ticks - fraction) / perSecond) * 1000).toISOString().slice(0, -5);
  return fraction === 0n
    ? whole
    : `${whole}.${String(perSecond + fraction)
        .slice(1)
        .replace(/(000)+$/, '')}`;
};

const PER_SECOND: Readonly<Partial<Record<string, bigint>>> = {
  MILLIS: 10n ** 3n,
  MICROS: 10n ** 6n,
  NANOS: 10n ** 9n,
};

export const PARSERS: ParquetParsers = {
  ...DEFAULT_PARSERS,
  stringFromBytes: asBuffer,
  jsonFromBytes: asBuffer,
  dateFromDays: (days) => new Date(days * 86_400_000).toISOString().slice(0, -14),
  timestampFromMilliseconds: instant(10n ** 3n),
  timestampFromMicroseconds: instant(10n ** 6n),
  timestampFromNanoseconds: instant(10n ** 9n),
};

const DATATYPE_OF: Readonly<Partial<Record<string, NumericDatatype>>> = {
  BOOLEAN: 'BOOL',
  INT32: 'INT32',
  INT64: 'INT64',
  FLOAT: 'FP32',
  DOUBLE: 'FP64',
  UINT_32: 'UINT32',
  UINT_64: 'UINT64',
  FLOAT16: 'FP32',
};

/** `values` are those of the column's `unannotated` form. */
export function tensorOfColumn(column: SchemaTree, values: ArrayLike<unknown>): Tensor {
  const { element, children } = column;
  const { name, type, converted_type: converted, logical_type: logical } = element;
  const shape = [values.length];
  if (children.length > 0 || element.repetition_type === 'REPEATED' || isDecimal(element)) {
    const cells = Array.from(values, (value) => cellOf(column, value));
    return inferTensor(name, parseJson(writeJson(cells)));
  }
  const unit = logical?.type === 'TIME' ? logical.unit : /^TIME_(\w+)/.exec(converted ?? '')?.[1];
  const perSecond = PER_SECOND[unit ?? ''];
  const textOf = (value: unknown) => (perSecond ? instant(perSecond)(BigInt(value as bigint)).slice(11) : value);
  const isTime =
    perSecond || converted === 'DATE' || converted?.startsWith('TIMESTAMP') || logical?.type === 'TIMESTAMP';
  const datatype = isTime ? undefined : (DATATYPE_OF[converted ?? logical?.type ?? ''] ?? DATATYPE_OF[type!]);
  let nulls: Uint8Array | undefined;
  const isNull = (row: number): boolean => {
    if (values[row] !== null && values[row] !== undefined) return false;
    nulls ??= new Uint8Array(values.length);
    nulls[row] = 1;
    return true;
  };
  if (datatype) {
    if (values instanceof STORAGE[datatype]) return { name, datatype, shape, data: values };
    const data = allocate(datatype, values.length);
    for (let row = 0; row < data.length; row++) {
      if (isNull(row)) store(data, row, datatype, emptyValue(datatype));
      else data[row] = values[row] as never;
    }
    return { name, datatype, shape, data, nulls };
  }
  spend(OBJECT_BYTES * values.length);
  const zone = type === 'INT96' || (logical?.type === 'TIMESTAMP' && logical.isAdjustedToUTC) ? 'Z' : '';
  const data = Array.from(values, (value, row) =>
    isNull(row) ? NO_BODY : value instanceof Uint8Array ? asBuffer(value)! : Buffer.from(`${textOf(value)}${zone}`),
  );
  const isText =
    isTime || type === 'INT96' || (converted ?? logical) !== undefined || data.every((bytes) => isUtf8(bytes));
  return { name, datatype: 'BYTES', shape, data, nulls, mediaType: isText ? undefined : BINARY };
}
