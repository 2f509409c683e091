import { flat } from '../../../codecs/json/from-tensor.js';
import type { Writable } from '../../../codecs/json/write.js';
import type { InferRequest } from '../../../core/inference.js';
import type { Json } from '../../../core/json.js';
import { isList, isObject } from '../../../core/json.js';
import { commonRows } from '../../../core/rows.js';
import type { InputSpec, Signature, TensorSpec } from '../../../core/signature.js';
import { isColumn } from '../../../core/table.js';
import { isNamed } from '../handlers/json-forms.js';
import { writeColumns, writeRows } from '../json/instances.js';
import { wireInputs, wireParameters } from '../v2/payload.js';
import type { Schema } from './schemas.js';
import {
  ANYTHING,
  anyOf,
  byName,
  element,
  listOf,
  namedOrBare,
  objectOf,
  perItem,
  row,
  v2Tensors,
  whole,
} from './schemas.js';

/** One way in which a JSON body can hold a model's inputs. */
export interface Layout {
  /** Writes a body from a row as a person gave it, or from the same bound to the model; undefined if it does not suit. */
  write(row: Json, bound: InferRequest): Writable | undefined;
  /** Undefined where it cannot hold these inputs. */
  schema(signature: Signature): Schema | undefined;
}

const BYTES = { bytes: 'b64' } as const;

/** One row, keyed by column or by input. */
export const ITEM: Layout = {
  write: (row) => row,
  schema({ inputs }) {
    if (inputs.length === 0 || inputs.some(({ name }) => name === '')) return ANYTHING;
    const hasColumns = inputs.some(({ columns }) => columns !== undefined);
    const forms = [byName(fieldsOf(inputs), perItem), ...(hasColumns ? [byName(inputs, perItem)] : [])];
    return anyOf(inputs[0]!.columns === 'as-sent' ? [forms[0]!, { type: 'object' }] : forms);
  },
};

export const INPUTS: Layout = {
  write: (_, bound) => ({ inputs: writeColumns(bound.inputs, isNamed(bound), BYTES) }),
  schema: ({ inputs }) => objectOf({ inputs: namedOrBare(inputs, whole) }),
};

export const INSTANCES: Layout = {
  write: (_, bound) =>
    commonRows(bound.inputs) === undefined ? undefined : { instances: writeRows(bound.inputs, isNamed(bound), BYTES) },
  schema: ({ inputs }) => objectOf({ instances: listOf(namedOrBare(inputs, row)) }),
};

export const V2_TENSORS: Layout = {
  write: (_, bound) => ({
    parameters: wireParameters(bound),
    inputs: wireInputs(bound).map((tensor) => {
      const { name, datatype, shape, parameters } = tensor;
      return { name, datatype, shape, parameters, data: flat(tensor) };
    }),
    outputs: bound.outputs?.map(({ name }) => ({ name })),
  }),
  schema: ({ inputs, outputs }) => ({
    type: 'object',
    required: ['inputs'],
    properties: {
      id: { type: 'string' },
      parameters: { type: 'object' },
      inputs: v2Tensors(inputs),
      outputs: listOf(objectOf({ name: outputs.length > 0 ? { enum: outputs.map(nameOf) } : { type: 'string' } })),
    },
  }),
};

/** A row of plain values as a table of one line, with its column names and its lines under these keys. */
export function frame(namesKey: string, linesKey: string): Layout {
  return {
    write(row) {
      if (!isObject(row) || [...row.values()].some((cell) => isList(cell) || isObject(cell))) return undefined;
      return { [namesKey]: [...row.keys()], [linesKey]: [[...row.values()]] };
    },
    schema({ inputs }) {
      if (inputs.length === 0 || inputs[0]!.columns === 'as-sent') {
        return objectOf({ [namesKey]: listOf({ type: 'string' }), [linesKey]: listOf(listOf(ANYTHING)) });
      }
      const fields = fieldsOf(inputs);
      if (fields.some(({ shape }) => shape?.length && !isColumn(shape))) return undefined;
      const cells = new Map(fields.map((field) => [field.datatype, element(field)]));
      return objectOf({
        [namesKey]: listOf({ enum: fields.map(nameOf) }),
        [linesKey]: listOf(listOf(anyOf([...cells.values()]))),
      });
    },
  };
}

export function under(key: string, layout: Layout): Layout {
  return {
    write(row, bound) {
      const body = layout.write(row, bound);
      return body === undefined ? undefined : { [key]: body };
    },
    schema(signature) {
      const schema = layout.schema(signature);
      return schema && objectOf({ [key]: schema });
    },
  };
}

/** The inputs as a person gives them, with a matrix that has `columns` taken apart into those. */
export function fieldsOf(inputs: readonly InputSpec[]): InputSpec[] {
  return inputs.flatMap((spec) => {
    const { columns, datatype, optional } = spec;
    return typeof columns === 'object' ? columns.map((name) => ({ name, datatype, optional, shape: [-1] })) : [spec];
  });
}

function nameOf({ name }: TensorSpec): string {
  return name;
}
