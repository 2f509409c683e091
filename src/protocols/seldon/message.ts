import { isUtf8 } from 'node:buffer';
import { listAt, objectAt, optional, stringAt } from '../../codecs/json/fields.js';
import { flat, nested, rowLists } from '../../codecs/json/from-tensor.js';
import { decodeBase64 } from '../../codecs/json/to-tensor.js';
import type { Writable } from '../../codecs/json/write.js';
import { badRequest } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import type { JsonObject } from '../../core/json.js';
import type { Room } from '../../core/memory/budget.js';
import { isColumn, stackIfExact } from '../../core/table.js';
import { BINARY, documentTensor, JSON_ROWS, type Tensor } from '../../core/tensor.js';
import { readItem, requireRows, writeColumns } from '../shared/json/instances.js';
import { type DataForm, namedColumns, readData, writeTfTensor } from '../shared/messages/seldon-data.js';

// A SeldonMessage's payload. Requests and replies have the same one.

export const DATA_FORMS: readonly string[] = ['ndarray', 'tensor', 'tftensor'] satisfies DataForm[];
export const ITEM_FORMS: readonly string[] = ['jsonData', 'strData', 'binData'];

const BYTES = { bytes: 'base64' } as const;

/** Reads the first payload that is present, in the order in which the microservice looks. */
export function readPayload(message: JsonObject, room: Room): Payload {
  if (message.has('data')) {
    const data = objectAt(message.get('data'), '"data"');
    const { form, tensor } = readData(data, room);
    const names = optional(listAt, data.get('names'), 'data.names') ?? [];
    const extras = names.length > 0 ? new Map([['names', names]]) : undefined;
    const columns = namedColumns(tensor, names);
    return { form, byRow: 'usually', table: columns && 'ordered', inputs: columns ?? [tensor], extras };
  }
  const json = message.get('jsonData');
  if (json !== undefined) return { ...readItem(json), form: 'jsonData', freeForm: true };
  if (message.has('strData')) {
    const text = stringAt(message.get('strData'), '"strData"');
    return { ...readItem(text), form: 'strData' };
  }
  if (message.has('binData')) {
    const bytes = decodeBase64(stringAt(message.get('binData'), '"binData"'), '"binData"');
    return { inputs: [documentTensor('', bytes, BINARY)], item: true, form: 'binData' };
  }
  throw badRequest('the message needs one of "data", "jsonData", "strData" and "binData"');
}

/** Whether tensors fit in `data`, which holds one tensor or one table. */
export function fitsData(tensors: readonly Tensor[]): boolean {
  const rows = tensors[0]?.shape[0];
  return tensors.length === 1 || (rows !== undefined && tensors.every((t) => isColumn(t.shape) && t.shape[0] === rows));
}

/** `data` in the form asked for, or as `ndarray` where that form cannot hold the values. */
export function writeData(tensors: readonly Tensor[], table: boolean, form: string, names?: Writable): Writable {
  const columns = table || tensors.length > 1 ? tensors : undefined;
  if (columns) requireRows(columns, 'Seldon\'s "data" holds one tensor or one table');
  const labels = columns?.every(({ name }) => name !== '') ? columns.map(({ name }) => name) : names;
  const matrix = !columns ? tensors[0] : form === 'ndarray' ? undefined : stackIfExact(columns);
  if (!matrix) {
    const cells = columns!.map((column) =>
      isColumn(column.shape) ? { ...column, shape: [column.shape[0]!] } : column,
    );
    return { names: labels, ndarray: rowLists(cells, BYTES) };
  }
  const plain = !matrix.nulls && matrix.mediaType !== JSON_ROWS;
  if (form === 'tftensor' && plain) return { names: labels, tftensor: writeTfTensor(matrix) };
  if (form === 'tensor' && plain && matrix.datatype !== 'BYTES' && matrix.datatype !== 'BOOL') {
    return { names: labels, tensor: { shape: matrix.shape, values: flat(matrix) } };
  }
  return { names: labels, ndarray: nested(matrix.shape.length > 0 ? matrix : { ...matrix, shape: [1] }, BYTES) };
}

/** Tensors with no batch axis, as the payload that suits them, preferring `form`. */
export function writeItem(tensors: readonly Tensor[], named: boolean, form?: string): Record<string, Writable> {
  const [only] = tensors;
  const lone = tensors.length === 1 && only!.datatype === 'BYTES' && only!.data.length === 1 && !only!.nulls;
  if (lone && form !== 'jsonData' && only!.mediaType !== JSON_ROWS) {
    const bytes = only!.data[0] as Buffer;
    const text = isUtf8(bytes) && (form === 'strData' || (form !== 'binData' && only!.mediaType === undefined));
    return text ? { strData: bytes.toString() } : { binData: bytes.toString('base64') };
  }
  return { jsonData: writeColumns(tensors, named, BYTES) };
}
