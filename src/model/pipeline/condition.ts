import type { Comparison } from '../../config/pipeline-schema.js';
import { store } from '../../core/cast.js';
import type { Datatype } from '../../core/datatype.js';
import { allocate, isFloat } from '../../core/datatype.js';
import type { TensorSpec } from '../../core/signature.js';
import { isColumn } from '../../core/table.js';
import type { Tensor } from '../../core/tensor.js';
import { formatShape, isBytes, numberAt } from '../../core/tensor.js';

/** Why a tensor of this kind cannot be put to a comparison, as the end of a sentence about it. */
export function conditionFlaw({ below, atLeast, equals }: Comparison, spec: TensorSpec): string | undefined {
  const { datatype, shape } = spec;
  if (shape && !isColumn(shape) && !(shape.length === 2 && shape[1] === -1))
    return `has shape ${formatShape(shape)}, but \`when\` needs one value per row`;
  if (!datatype) return undefined;
  const kind = datatype === 'BYTES' ? 'string' : datatype === 'BOOL' ? 'boolean' : 'number';
  const odd = [below, atLeast, equals].find((limit) => limit !== undefined && typeof limit !== kind);
  return odd === undefined ? undefined : `is ${datatype}, which cannot be compared with ${JSON.stringify(odd)}`;
}

/** Whether a comparison holds for each element. It never does for a null or a NaN. */
export function testOf({ below, atLeast, equals }: Comparison, tensor: Tensor): (index: number) => boolean {
  const { datatype, data, nulls } = tensor;
  if (isBytes(data)) {
    const wanted = Buffer.from(String(equals));
    return (index) => !nulls?.[index] && data[index]!.equals(wanted);
  }
  const [high, low, only] = [below, atLeast, equals].map((limit) =>
    limit === undefined ? undefined : inType(Number(limit), datatype),
  );
  return (index) => {
    const value = numberAt(tensor, index);
    const isWithin = (high === undefined || value < high) && (low === undefined || value >= low);
    return !nulls?.[index] && isWithin && (only === undefined || (value >= only && value <= only));
  };
}

/** The float32 that prints as 0.9 is a little less than the double, and must not count as below 0.9. */
function inType(limit: number, datatype: Datatype): number {
  if (!isFloat(datatype)) return limit;
  const data = allocate(datatype, 1);
  store(data, 0, datatype, limit);
  return Number(numberAt({ name: '', datatype, shape: [1], data }, 0));
}
