import type { Long, MethodDefinition } from '@grpc/proto-loader';
import type { NumericData } from '../../core/datatype.js';
import type { GRPCInferenceServiceDefinition } from './generated/inference/GRPCInferenceService.js';
import type { InferParameter__Output } from './generated/inference/InferParameter.js';
import type { ModelServiceDefinition } from './generated/tensorflow/serving/ModelService.js';
import type { PredictionServiceDefinition } from './generated/tensorflow/serving/PredictionService.js';
import type { SignatureDefMap__Output } from './generated/tensorflow/serving/SignatureDefMap.js';

// The types that `npm run generate` makes of the .proto files, in the form that the codec reads and writes.

/**
 * A message as a plain object. An enum is its name, a 64-bit integer is its decimal text, a map is a record, and
 * repeated numbers are a typed array. A message or a member of a oneof that was not sent is undefined.
 */
export type Decoded<Value> = Value extends null
  ? undefined
  : Value extends Long
    ? string
    : Value extends Buffer | string | number | boolean | undefined
      ? Value
      : Value extends Long[] | number[] | boolean[]
        ? NumericData
        : Value extends (infer Item)[]
          ? readonly Decoded<Item>[]
          : { readonly [Key in keyof Value]: Decoded<Value[Key]> };

/** A message to send, in which any field may be left out. */
export type Encodable<Value> = Value extends NumericData | string | number | boolean | undefined
  ? Value
  : Value extends readonly (infer Item)[]
    ? readonly Encodable<Item>[]
    : { readonly [Key in keyof Value]?: Encodable<Value[Key]> };

export interface ServiceTypes {
  'inference.GRPCInferenceService': GRPCInferenceServiceDefinition;
  'tensorflow.serving.PredictionService': PredictionServiceDefinition;
  'tensorflow.serving.ModelService': ModelServiceDefinition;
}

/** The messages that travel inside another's bytes. */
export interface Messages {
  'inference.InferParameter': Decoded<InferParameter__Output>;
  'tensorflow.serving.SignatureDefMap': Decoded<SignatureDefMap__Output>;
}

/** The generated services also take any string as a key, which would let a misspelt method through. */
export type MethodOf<Service> = keyof { [Key in keyof Service as string extends Key ? never : Key]: true } &
  string &
  keyof Service;

export type RequestOf<Method> =
  Method extends MethodDefinition<never, never, infer Request, unknown> ? Decoded<Request> : never;
export type ResponseOf<Method> =
  Method extends MethodDefinition<never, never, unknown, infer Response> ? Decoded<Response> : never;
