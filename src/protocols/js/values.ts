import { inspect, types } from 'node:util';
import { store } from '../../core/cast.js';
import type { Datatype, NumericData } from '../../core/datatype.js';
import { allocate, isDatatype, STORAGE } from '../../core/datatype.js';
import type { TensorSpec } from '../../core/signature.js';
import type { Tensor, TensorData } from '../../core/tensor.js';
import { elementCount, formatShape, MAX_RANK, reshaped, shapesAgree } from '../../core/tensor.js';

// Reads what a module gives, which may be anything. The errors are ends of sentences about the value.

const TYPED = Object.entries(STORAGE).filter(([datatype]) => !['BOOL', 'FP16', 'BF16'].includes(datatype));

export function describe(value: unknown): string {
  return inspect(value, { depth: 0, maxArrayLength: 3, maxStringLength: 40, breakLength: Infinity }).slice(0, 120);
}

/** A tensor with storage of its own, since the module may keep and change what it gave. */
export function tensorOf(name: string, value: unknown, spec: Partial<TensorSpec> = {}): Tensor {
  const given = (isSequence(value) ? { data: value } : (value ?? {})) as Record<string, unknown>;
  const { data, datatype: stated = spec.datatype, shape: statedShape } = given;
  if (!isSequence(data)) throw new Error(`is ${describe(value)}, not a tensor or a list`);
  if (stated !== undefined && !isDatatype(stated)) throw new Error(`has the unknown datatype ${describe(stated)}`);
  if (spec.datatype && stated !== spec.datatype) throw new Error(`is ${stated}, but is declared as ${spec.datatype}`);

  const { leaves, sizes } = flatten(data, (stated ?? 'BYTES') === 'BYTES');
  const datatype = stated ?? guess(leaves);
  const isFlat = sizes.length === 1 && spec.shape;
  const shape = statedShape ?? (isFlat ? (reshaped(sizes, undefined, spec.shape!) ?? sizes) : sizes);
  if (!Array.isArray(shape) || !shape.every((size) => Number.isSafeInteger(size) && size >= 0))
    throw new Error(`has the shape ${describe(shape)}, which is not a list of sizes`);
  if (elementCount(shape) !== leaves.length)
    throw new Error(
      `has shape ${formatShape(shape)}, which needs ${elementCount(shape)} values, but has ${leaves.length}`,
    );
  if (spec.shape && !shapesAgree(shape, spec.shape))
    throw new Error(`has shape ${formatShape(shape)}, but is declared as ${formatShape(spec.shape)}`);
  return { name, datatype, shape: [...shape], data: stored(leaves, datatype) };
}

type Sequence = readonly unknown[] | NumericData;

function isSequence(value: unknown): value is Sequence {
  return Array.isArray(value) || types.isTypedArray(value);
}

/** Where the data may be bytes, a Uint8Array within a list is one element. */
function flatten(data: Sequence, mayBeBytes: boolean): { leaves: Sequence; sizes: number[] } {
  const isList = (item: unknown): item is Sequence => isSequence(item) && !(mayBeBytes && item instanceof Uint8Array);
  const sizes = [data.length];
  let leaves = data;
  while (isList(leaves[0])) {
    const { length } = leaves[0];
    const lists = Array.from(leaves as readonly unknown[]);
    if (!lists.every((list) => isList(list) && list.length === length)) throw new Error('has lists of unequal lengths');
    if (sizes.push(length) > MAX_RANK) throw new Error(`is nested more than ${MAX_RANK} deep`);
    leaves = lists.flatMap((list) => Array.from(list as ArrayLike<unknown>));
  }
  return { leaves, sizes };
}

function guess(leaves: Sequence): Datatype {
  const typed = TYPED.find(([, type]) => leaves instanceof type)?.[0] as Datatype | undefined;
  const byKind: Partial<Record<string, Datatype>> = {
    string: 'BYTES',
    object: 'BYTES',
    boolean: 'BOOL',
    bigint: 'INT64',
  };
  return typed ?? byKind[typeof leaves[0]] ?? 'FP64';
}

function stored(leaves: Sequence, datatype: Datatype): TensorData {
  const misfit = (at: number) => new Error(`has ${describe(leaves[at])} at ${at}, which is not a valid ${datatype}`);
  if (datatype === 'BYTES') {
    return Array.from(leaves as ArrayLike<unknown>, (element, at) => {
      if (typeof element !== 'string' && !(element instanceof Uint8Array)) throw misfit(at);
      return Buffer.from(element);
    });
  }
  const data = allocate(datatype, leaves.length);
  if (TYPED.some(([typed]) => typed === datatype) && leaves instanceof STORAGE[datatype]) data.set(leaves as never);
  else {
    for (let at = 0; at < data.length; at++) {
      const value = typeof leaves[at] === 'boolean' ? Number(leaves[at]) : leaves[at];
      if ((typeof value !== 'number' && typeof value !== 'bigint') || !store(data, at, datatype, value))
        throw misfit(at);
    }
  }
  return data;
}
