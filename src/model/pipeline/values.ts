import { cast, emptyValue, store } from '../../core/cast.js';
import type { Datatype } from '../../core/datatype.js';
import { allocate, commonDatatype } from '../../core/datatype.js';
import { GatewayError } from '../../core/errors.js';
import { concatRows, gather } from '../../core/rows.js';
import type { TensorSpec } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { elementCount, formatShape, JSON_ROWS } from '../../core/tensor.js';
import { declaredRank } from '../binding/inputs.js';

// The tensors within a pipeline, of which a step that chooses rows has only some.

export interface Value {
  /** Its reference, for messages. */
  readonly label: string;
  /** Undefined where it has no row at all. */
  readonly tensor: Tensor | undefined;
  /** How many rows it would have if it had all; undefined for a tensor that holds for a whole call. */
  readonly total: number | undefined;
  /** Those that it has, in order, unless it has all. */
  readonly rows?: readonly number[];
}

/** The number of rows that those with rows have in common. */
export function totalOf(values: readonly Value[]): number {
  const [first, ...others] = values.filter(({ total }) => total !== undefined);
  if (!first) throw miswired(`${values[0]!.label} has no rows to choose from`);
  const odd = others.find(({ total }) => total !== first.total);
  if (odd)
    throw miswired(
      `${first.label} has ${first.total} rows and ${odd.label} has ${odd.total}, so they cannot be paired`,
    );
  return first.total!;
}

export function rowsIn({ rows, total = 0 }: Value): readonly number[] {
  return rows ?? [...Array(total).keys()];
}

/** Those of `rows` that all the values have. */
export function rowsInAll(rows: readonly number[], values: readonly Value[]): readonly number[] {
  const sets = values.flatMap((value) => (value.rows ? [new Set(value.rows)] : []));
  return sets.length === 0 ? rows : rows.filter((row) => sets.every((set) => set.has(row)));
}

/** These rows of a value, which has them all. */
export function rowsOfValue(value: Value, rows: readonly number[]): Tensor {
  const tensor = value.tensor!;
  if (value.total === undefined || rows.length === tensor.shape[0]) return tensor;
  const places = value.rows && new Map(value.rows.map((row, at) => [row, at]));
  return takeRows(tensor, places ? rows.map((row) => places.get(row)!) : rows);
}

/** The reverse of `withNulls`, for what a pipeline within another gives. */
export function withoutNulls(value: Value): Value {
  const { nulls, shape } = value.tensor!;
  if (!nulls) return value;
  const width = elementCount(shape.slice(1));
  const rows = rowsIn(value).filter((_, at) => nulls.subarray(at * width, (at + 1) * width).includes(0));
  return { ...value, rows, tensor: rows.length > 0 ? rowsOfValue(value, rows) : undefined };
}

/** Each row from the first value that has it. `spec` keeps the type the same, whichever of them have rows this time. */
export function firstOfEach(values: readonly Value[], spec: Partial<TensorSpec> = {}): Value {
  if (values.length === 1) return values[0]!;
  const label = `[${values.map((value) => value.label).join(', ')}]`;
  const total = totalOf(values);
  const whole = values.find((value) => value.total === undefined);
  if (whole) throw miswired(`${whole.label} has no rows to choose from`);
  const present = values.filter(({ tensor }) => tensor);
  const tensors = alike(present, spec);

  const places = new Int32Array(total).fill(-1);
  let place = 0;
  for (const value of present) {
    for (const row of rowsIn(value)) {
      if (places[row] === -1) places[row] = place;
      place++;
    }
  }
  const rows = [...places.keys()].filter((row) => places[row] !== -1);
  const tensor =
    tensors[0] &&
    takeRows(
      concatRows(tensors),
      rows.map((row) => places[row]!),
    );
  return { label, tensor, total, rows: tensor && rows.length === total ? undefined : rows };
}

/** A value with all its rows, where those that it lacks are null. */
export function withNulls({ tensor, total, rows }: Value, spec: Partial<TensorSpec> = {}): Tensor {
  if (!rows) return tensor!;
  const declared = spec.shape?.slice(1) ?? [];
  const trailing = tensor?.shape.slice(1) ?? (declared.includes(-1) ? [] : declared);
  const blank = nullRow(tensor?.datatype ?? spec.datatype ?? 'FP64', trailing);
  const places = new Array<number>(total!).fill(rows.length);
  for (const [at, row] of rows.entries()) places[row] = at;
  return takeRows(concatRows(tensor ? [tensor, blank] : [blank]), places);
}

export function miswired(message: string): GatewayError {
  return new GatewayError('bad_reply', message);
}

function alike(values: readonly Value[], spec: Partial<TensorSpec>): Tensor[] {
  const datatype = commonDatatype([spec.datatype, ...values.map(({ tensor }) => tensor!.datatype)]);
  const rank = { name: '', shape: spec.shape ?? values[0]?.tensor?.shape };
  const tensors = values.map(({ tensor }) => ({ ...tensor!, shape: declaredRank(tensor!.shape, rank) }));
  const kindOf = ({ shape, mediaType }: Tensor) => `${shape.slice(1)} ${mediaType === JSON_ROWS}`;
  if (tensors.every((tensor) => datatype && kindOf(tensor) === kindOf(tensors[0]!)))
    return tensors.map((tensor) => cast(tensor, datatype!));
  const kinds = values.map(({ label, tensor }) => `${label} is ${tensor!.datatype} ${formatShape(tensor!.shape)}`);
  throw miswired(`${kinds.join(' and ')}, so their rows make no one tensor`);
}

function takeRows(tensor: Tensor, places: readonly number[]): Tensor {
  const width = elementCount(tensor.shape.slice(1));
  return gather(
    tensor,
    tensor.shape.with(0, places.length),
    (index) => places[Math.floor(index / width)]! * width + (index % width),
  );
}

function nullRow(datatype: Datatype, trailing: readonly number[]): Tensor {
  const count = elementCount(trailing);
  const common = { name: '', datatype, shape: [1, ...trailing], nulls: new Uint8Array(count).fill(1) };
  if (datatype === 'BYTES') return { ...common, data: new Array<Buffer>(count).fill(Buffer.alloc(0)) };
  const data = allocate(datatype, count);
  for (let index = 0; index < count; index++) store(data, index, datatype, emptyValue(datatype));
  return { ...common, data };
}
