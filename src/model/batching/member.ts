import type { GatewayError } from '../../core/errors.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import type { Context } from '../../core/service.js';

/** One caller, from its arrival in the queue until its answer. */
export interface Member {
  readonly request: InferRequest;
  readonly context: Context;
  readonly rows: number;
  /** In the unit of its model's packing. */
  readonly size: number;
  readonly bytes: number;
  readonly arrival: number;
  resolve(response: InferResponse): void;
  reject(error: GatewayError): void;
}
