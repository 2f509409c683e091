import { inferTensor, parseRows } from '../../../codecs/json/to-tensor.js';
import { badRequest } from '../../../core/errors.js';
import { isColumn, splitColumns, stackIfExact } from '../../../core/table.js';
import { JSON_ROWS, type Tensor } from '../../../core/tensor.js';
import { requireRows } from './instances.js';

/** The inputs as one tensor, for a body that holds only one. */
export function asMatrix(inputs: readonly Tensor[]): Tensor {
  const matrix = inputs.length === 1 ? inputs[0] : stackIfExact(inputs);
  if (matrix) return matrix;
  throw badRequest(
    `the backend takes one tensor in this form, and these ${inputs.length} inputs do not stack into one exactly; ` +
      "choose another with the model's sendAs",
  );
}

/** The inputs as columns of equal length, with a lone matrix split by position into unnamed ones. */
export function asTable(inputs: readonly Tensor[]): readonly Tensor[] {
  const [only] = inputs;
  const split = inputs.length === 1 && splitColumns(only!.mediaType === JSON_ROWS ? retyped(only!) : only!);
  const columns = split && split.length > 1 ? split : inputs;
  requireRows(columns, 'the backend takes a table, whose columns are of one length');
  return columns.map((column) => (isColumn(column.shape) ? { ...column, shape: [column.shape[0]!] } : column));
}

function retyped(rows: Tensor): Tensor {
  return rows.name === '' ? inferTensor('', parseRows(rows)) : rows;
}
