import type { BoundLayer, Service } from '../core/service.js';
import type { Signature } from '../core/signature.js';
import type { Packing } from './batching/packing.js';
import type { BindOptions } from './binding/bridge.js';

/** A signature, and the service that takes requests which are bound to it: a backend, a text model or a pipeline. */
export interface Face {
  readonly binding: BindOptions;
  readonly service: Service;
  /** As much of the signature as the config and its files give. It is `advisory` where a server may know more. */
  readonly known: Signature;
  /** Goes above the batcher. */
  readonly layer?: BoundLayer;
  readonly packing?: Packing;
}
