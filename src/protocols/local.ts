import type { Traits } from '../core/replica.js';
import type { Signature } from '../core/signature.js';
import type { Tensor } from '../core/tensor.js';

// What a protocol provides for models that run in the gateway's own workers.

export interface LocalBackend extends Traits {
  /** For messages, such as `the ONNX model iris.onnx`. */
  readonly title: string;
  /** Its runs are JavaScript, so a thread may be stopped in the middle of one. */
  readonly stoppable?: boolean;
  /** The built module that each worker imports. It exports a `load`. */
  readonly runner: URL;
  /** Called once. Every worker loads a copy of the result, so a replacement serves the same model as the first. */
  setup(): Promise<unknown>;
}

export type Load<Setup = unknown> = (setup: Setup) => Promise<LoadedModel>;

/** Runs another of the gateway's models, on behalf of the run that it was given to. */
export type CallModel = (model: string, inputs: readonly Tensor[]) => Promise<readonly Tensor[]>;

/** A model inside its worker. */
export interface LoadedModel {
  readonly signature: Signature;
  /** What an operator should know about it. */
  readonly warnings: readonly string[];
  /** The other files that it was read from. A reload opens it anew if one has changed. */
  readonly files: readonly string[];
  readonly identity: string;
  /** Without `outputs`, it gives all. The outputs' storage is moved to the main thread. */
  run(inputs: readonly Tensor[], outputs: readonly string[] | undefined, call: CallModel): Promise<readonly Tensor[]>;
  close(): Promise<void>;
}
