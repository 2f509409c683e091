import { nested, records } from '../../../codecs/json/from-tensor.js';
import { inferTensor, isB64, jsonRows, pivotRecords } from '../../../codecs/json/to-tensor.js';
import type { Writable } from '../../../codecs/json/write.js';
import { badRequest, GatewayError } from '../../../core/errors.js';
import type { InferResponse, Payload } from '../../../core/inference.js';
import { isList, isObject, type Json } from '../../../core/json.js';
import { commonRows } from '../../../core/rows.js';
import { formatShape, labelOf, type Tensor } from '../../../core/tensor.js';

// The untyped JSON layouts that most protocols share: a list of rows, or a map of whole columns.

type Inputs = Pick<Payload, 'inputs' | 'table' | 'named'>;
export type ViewOptions = Parameters<typeof records>[1];

/** A list of rows: objects with the same keys give a tensor per key, anything else one unnamed tensor. */
export function readRows(json: Json | undefined, where: string): Inputs {
  if (!isList(json)) throw badRequest(`${where} must be a list with one entry per row`);
  const columns = Array.isArray(json) ? pivotRecords(json) : undefined;
  // An empty key would pass for no name at all.
  if (!columns?.length || columns.some(({ name }) => name === '')) return { inputs: [inferTensor('', json)] };
  return { inputs: columns, named: true, table: columns.every(isScalarPerRow) ? 'keyed' : undefined };
}

/** An object gives a tensor per key, anything else one unnamed tensor. */
export function readColumns(json: Json): Inputs {
  if (!isObject(json) || isB64(json) || json.has('')) return { inputs: [inferTensor('', json)] };
  return { inputs: Array.from(json, ([name, value]) => inferTensor(name, value)), named: true };
}

/** One item with no batch axis. */
export function readItem(json: Json): Inputs & { item: true } {
  return { item: true, ...readRows([json], 'the item') };
}

function isScalarPerRow(tensor: Tensor): boolean {
  return tensor.shape.length === 1;
}

/** The number of rows, for a layout that has one entry per row. */
export function requireRows(tensors: readonly Tensor[], mend: string): number {
  const rows = commonRows(tensors);
  if (rows !== undefined) return rows;
  const shapes = tensors.map(({ name, shape }) => `${labelOf(name)} ${formatShape(shape)}`).join(', ');
  throw new GatewayError(
    'bad_request',
    `these tensors have no first dimension in common: ${shapes || 'none'}; ${mend}`,
  );
}

/** A list of rows: bare values for one tensor, unless `named`, and otherwise objects. */
export function writeRows(tensors: readonly Tensor[], named: boolean | undefined, options?: ViewOptions): Writable {
  if (tensors.length === 1 && !(named && tensors[0]!.name !== '')) return view(tensors[0]!, options);
  requireRows(tensors, 'they cannot be written as rows, so use a columnar form or V2');
  return records(withNames(tensors), options);
}

/** Whole tensors: the bare value of one, unless `named`, and otherwise an object. It also writes one item. */
export function writeColumns(tensors: readonly Tensor[], named: boolean | undefined, options?: ViewOptions): Writable {
  if (tensors.length === 1 && !(named && tensors[0]!.name !== '')) return view(tensors[0]!, options);
  return new Map(withNames(tensors).map((tensor) => [tensor.name, view(tensor, options)]));
}

/** A reply as servers without a fixed schema give it: records for a table, else the value or values by name. */
export function writePredictions(response: InferResponse, options?: ViewOptions): Writable {
  const { outputs, table, item, form } = response;
  return table && !item ? writeRows(outputs, true, options) : writeColumns(outputs, table || form === 'named', options);
}

/** The same, with an entry per row wherever the outputs allow that. */
export function writeRowwise(response: InferResponse, options?: ViewOptions): Writable {
  const { outputs, table, rowless } = response;
  const zips = outputs.length > 1 && !rowless && commonRows(outputs) !== undefined;
  return writePredictions(zips && !table ? { ...response, table: true } : response, options);
}

/** Calls unnamed tensors by their position. */
export function withNames(tensors: readonly Tensor[], prefix = ''): readonly Tensor[] {
  return tensors.map((tensor, index) => (tensor.name === '' ? { ...tensor, name: `${prefix}${index}` } : tensor));
}

function view(tensor: Tensor, options: ViewOptions): Writable {
  return nested(tensor, typeof options === 'function' ? options(tensor) : options);
}

/**
 * An untyped reply, kept as row text: each member of a batch is then typed from its own rows, as it would be alone.
 * An object of lists is an output per key; any other value that is no list is a single output of rank 0.
 */
export function readPredictions(json: Json): Pick<InferResponse, 'outputs' | 'form'> {
  if (isObject(json) && json.size > 0 && [...json.values()].every(isList)) {
    return { outputs: Array.from(json, ([name, rows]) => jsonRows(name, rows)), form: 'named' };
  }
  return { outputs: [jsonRows('', json)] };
}
