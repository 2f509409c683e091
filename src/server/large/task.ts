import type { InferResponse } from '../../core/inference.js';
import type { HttpHeaders } from '../../core/message.js';
import type { Call } from '../../runtime/call.js';

/** A request that has arrived whole, and is too much work for the main thread. */
export type Task = HttpTask | GrpcTask;

export interface HttpTask {
  readonly transport: 'http';
  /** A mount's own port. */
  readonly port: number | undefined;
  readonly method: string;
  readonly target: string;
  readonly headers: HttpHeaders;
  readonly body: Buffer;
  /** Where the model has answered already, and only writing that down is heavy. */
  readonly answer?: InferResponse;
}

export interface GrpcTask {
  readonly transport: 'grpc';
  readonly path: string;
  readonly headers: HttpHeaders;
  readonly body: Buffer;
  readonly timeoutMs: number;
}

/** Has the thread for large requests finish a call. `model` is the one that it is for, where that is known. */
export type Offload = <Reply>(call: Call, task: Task, model?: string) => Promise<Reply>;
