import { codecOf, rpcOf } from '../../codecs/protobuf/codec.js';
import type { Encodable } from '../../codecs/protobuf/messages.js';
import type { Room } from '../../core/memory/budget.js';
import { rawOf } from '../../core/raw.js';
import { isBytes, type Tensor } from '../../core/tensor.js';
import type { TfType } from '../shared/messages/tensor-proto.js';
import { readTensorProto, tfTypeOf } from '../shared/messages/tensor-proto.js';
import { byKey } from './signature.js';

// The messages of proto/tensorflow_serving.proto that callers and backends share.

export const PREDICT = rpcOf('tensorflow.serving.PredictionService', 'Predict');
export const GET_METADATA = rpcOf('tensorflow.serving.PredictionService', 'GetModelMetadata');
export const GET_STATUS = rpcOf('tensorflow.serving.ModelService', 'GetModelStatus');
export const SIGNATURE_DEF_MAP = codecOf('tensorflow.serving.SignatureDefMap');

export type PredictRequest = ReturnType<typeof PREDICT.request.decode>;
export type PredictResponse = ReturnType<typeof PREDICT.response.decode>;
export type ModelSpec = Encodable<PredictRequest['model_spec']>;
type TensorMap = PredictRequest['inputs'];
type TensorMessage = TensorMap[string];

/** Other protocols allow any text as a version. */
export function isVersionNumber(version: string): boolean {
  return /^\d{1,19}$/.test(version) && BigInt(version) < 2n ** 63n;
}

function shapeOf({ tensor_shape }: TensorMessage): number[] {
  return tensor_shape?.dim.map(({ size }) => Number(size)) ?? [];
}

export function readTensors(map: TensorMap, room: Room): Tensor[] {
  return Object.entries(map)
    .sort(byKey)
    .map(([name, message]) => {
      const values = ({ field, carrier }: TfType): Tensor => {
        const data = message[field];
        return { name, datatype: carrier, shape: [data.length], data };
      };
      const { dtype, tensor_content: content } = message;
      return readTensorProto(name, { dtype, shape: shapeOf(message), content, values }, room);
    });
}

export function writeTensors(tensors: readonly Tensor[], encoding: 'content' | 'typed'): Encodable<TensorMap> {
  return Object.fromEntries(
    tensors.map((tensor) => {
      const { name, field } = tfTypeOf(tensor.datatype);
      const values =
        encoding === 'typed' || isBytes(tensor.data) ? { [field]: tensor.data } : { tensor_content: rawOf(tensor) };
      const dim = tensor.shape.map((size) => ({ size: String(size) }));
      return [tensor.name, { dtype: name, tensor_shape: { dim }, ...values }];
    }),
  );
}
