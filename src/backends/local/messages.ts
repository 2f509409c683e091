import type { Datatype } from '../../core/datatype.js';
import { GatewayError, messageOf } from '../../core/errors.js';
import { rawOf, tensorFromRaw } from '../../core/raw.js';
import type { Tensor } from '../../core/tensor.js';
import type { LoadedModel } from '../../protocols/local.js';

// What the main thread and a model's worker say to each other.

/** A tensor in V2's raw encoding. */
export interface WireTensor {
  readonly name: string;
  readonly datatype: Datatype;
  readonly shape: readonly number[];
  readonly raw: Uint8Array;
  readonly mediaType: string | undefined;
}

export function toWire(tensor: Tensor): WireTensor {
  const { name, datatype, shape, mediaType } = tensor;
  return { name, datatype, shape, mediaType, raw: rawOf(tensor) };
}

/** Bytes are moved between threads. A tensor that may be retried, or is a view of far more, needs a copy for that. */
export function withOwnBytes(tensor: WireTensor): WireTensor {
  return { ...tensor, raw: new Uint8Array(tensor.raw) };
}

/** For a tensor that nobody else needs, or that will be copied on its way. */
export function toOwnWire(tensor: Tensor): WireTensor {
  const wire = toWire(tensor);
  return wire.raw.length === wire.raw.buffer.byteLength ? wire : withOwnBytes(wire);
}

export function fromWire({ name, datatype, shape, mediaType, raw }: WireTensor): Tensor {
  const { data } = tensorFromRaw(name, datatype, shape, Buffer.from(raw.buffer, raw.byteOffset, raw.byteLength));
  return { name, datatype, shape, data, mediaType };
}

export function buffersOf(tensors: readonly WireTensor[]): ArrayBuffer[] {
  return tensors.map(({ raw }) => raw.buffer as ArrayBuffer);
}

export interface Job {
  readonly inputs: readonly WireTensor[];
  readonly outputs: readonly string[] | undefined;
}

export type Description = Pick<LoadedModel, 'signature' | 'warnings' | 'files' | 'identity'>;

export type Command =
  | { readonly kind: 'load'; readonly runner: string; readonly setup: unknown }
  | ({ readonly kind: 'run'; readonly slot: number; readonly maxBytes: number } & Job)
  | { readonly kind: 'close' }
  | { readonly kind: 'called'; readonly id: number; readonly result: readonly WireTensor[] | Failure };

export type Failure = Pick<GatewayError, 'code' | 'origin' | 'message'>;

export function failureOf(error: unknown): Failure {
  const { code, origin } =
    error instanceof GatewayError ? error : ({ code: 'model_failed', origin: 'upstream' } as const);
  return { code, origin, message: messageOf(error) };
}

export function errorOf({ code, message, origin }: Failure): GatewayError {
  return new GatewayError(code, message, { origin });
}

/** In the middle of a run, a worker asks for another model's answer. It gets a `called`. */
export interface ModelCall {
  readonly kind: 'call';
  readonly id: number;
  readonly model: string;
  readonly inputs: readonly WireTensor[];
}

/** The worker answers each `load` and `run` once, in order. */
export type Reply =
  | ({ readonly kind: 'loaded' } & Description)
  | { readonly kind: 'ran'; readonly outputs: readonly WireTensor[] }
  | { readonly kind: 'skipped' | 'oversized' }
  | ({ readonly kind: 'failed' } & Failure);

/** Memory that both threads see, for what cannot wait for a message. */
export interface Shared {
  /** See gate.ts. */
  readonly gate: Int32Array;
  /** Per slot, 1 if the run in it is no longer wanted. */
  readonly cancelled: Int32Array;
}
