import { flat } from '../../codecs/json/from-tensor.js';
import type { Writable } from '../../codecs/json/write.js';
import type { InferRequest } from '../../core/inference.js';
import { isList, isObject, type Json } from '../../core/json.js';
import { commonRows } from '../../core/rows.js';
import { isNamed } from '../../protocols/shared/handlers/json-forms.js';
import { writeColumns, writeRows } from '../../protocols/shared/json/instances.js';
import { wireInputs, wireParameters } from '../../protocols/shared/v2/payload.js';
import type { LayoutName } from './protocols.js';

/** Writes a body from a row as a person gave it, or from the same bound to the model; undefined if it does not suit. */
type Layout = (row: Json, bound: InferRequest) => Writable | undefined;

const BYTES = { bytes: 'b64' } as const;

export const LAYOUTS: Readonly<Record<LayoutName, Layout>> = {
  item: (row) => row,
  jsonData: (row) => ({ jsonData: row }),
  inputs: (_, bound) => ({ inputs: writeColumns(bound.inputs, isNamed(bound), BYTES) }),
  instances: (_, bound) =>
    commonRows(bound.inputs) === undefined ? undefined : { instances: writeRows(bound.inputs, isNamed(bound), BYTES) },
  v2: (_, bound) => ({
    parameters: wireParameters(bound),
    inputs: wireInputs(bound).map((tensor) => {
      const { name, datatype, shape, parameters } = tensor;
      return { name, datatype, shape, parameters, data: flat(tensor) };
    }),
    outputs: bound.outputs?.map(({ name }) => ({ name })),
  }),
  'bare-split': frameOf,
  split(row) {
    const frame = frameOf(row);
    return frame && { dataframe_split: frame };
  },
  ndarray(row, { inputs }) {
    const frame = frameOf(row);
    if (frame && frame.columns.length > 1) return { data: { names: frame.columns, ndarray: frame.data } };
    if (inputs.length > 1) return undefined;
    return { data: { ndarray: writeColumns(inputs, false, BYTES) } };
  },
};

/** A row of plain values, as a table of one line. */
function frameOf(row: Json): { columns: string[]; data: Json[][] } | undefined {
  if (!isObject(row) || [...row.values()].some((cell) => isList(cell) || isObject(cell))) return undefined;
  return { columns: [...row.keys()], data: [[...row.values()]] };
}
