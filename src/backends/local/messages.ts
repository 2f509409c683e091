import type { InferenceSession } from 'onnxruntime-node';
import type { Datatype } from '../../core/datatype.js';

/** The runtime's name for each datatype that it can take and return. */
export const ELEMENT_TYPES = {
  BOOL: 'bool',
  UINT8: 'uint8',
  UINT16: 'uint16',
  UINT32: 'uint32',
  UINT64: 'uint64',
  INT8: 'int8',
  INT16: 'int16',
  INT32: 'int32',
  INT64: 'int64',
  FP16: 'float16',
  FP32: 'float32',
  FP64: 'float64',
  BYTES: 'string',
} as const;

export type OnnxDatatype = Exclude<Datatype, 'BF16'>;

export const DATATYPE_OF: ReadonlyMap<string, OnnxDatatype> = new Map(
  Object.entries(ELEMENT_TYPES).map(([datatype, type]) => [type, datatype as OnnxDatatype]),
);

/** A tensor between threads. Its bytes belong to the message alone, so they are moved and not copied. */
export interface WireTensor {
  readonly name: string;
  readonly datatype: OnnxDatatype;
  readonly shape: readonly number[];
  readonly data: Uint8Array | string[];
}

export function buffersOf(tensors: readonly WireTensor[]): ArrayBuffer[] {
  return tensors.flatMap(({ data }) => (Array.isArray(data) ? [] : [data.buffer as ArrayBuffer]));
}

export interface Job {
  readonly inputs: readonly WireTensor[];
  readonly outputs: readonly string[];
}

export interface Metadata {
  readonly inputs: readonly InferenceSession.ValueMetadata[];
  readonly outputs: readonly InferenceSession.ValueMetadata[];
}

export type Command =
  | { readonly kind: 'load'; readonly model: Uint8Array; readonly options: InferenceSession.SessionOptions }
  | ({ readonly kind: 'run'; readonly slot: number } & Job)
  | { readonly kind: 'close' };

/** The worker answers each `load` and `run` once, in order. */
export type Reply =
  | { readonly kind: 'loaded'; readonly metadata: Metadata }
  | { readonly kind: 'ran'; readonly outputs: readonly WireTensor[] }
  | { readonly kind: 'skipped' }
  | { readonly kind: 'failed'; readonly message: string };

/** Memory that both threads see, for what cannot wait for a message. */
export interface Shared {
  /** See gate.ts. */
  readonly gate: Int32Array;
  /** Per slot, 1 if the run in it is no longer wanted. */
  readonly cancelled: Int32Array;
}
