import type { InferenceSession } from 'onnxruntime-node';
import { quote } from '../../core/errors.js';
import type { Signature, TensorSpec } from '../../core/signature.js';
import type { PreparedModel } from './graph.js';
import { DATATYPE_OF } from './tensors.js';

/**
 * Inputs that an initializer backs are not listed by the runtime, so they keep their stored values.
 * Throws for a model that could never be called.
 */
export function signatureOf(
  session: InferenceSession,
  model: PreparedModel,
  onEvent: (message: string) => void,
): Signature {
  const inputs = session.inputMetadata.map((value) => {
    const spec = specOf(value, model);
    if (!spec) throw new Error(`its input ${quote(value.name)} is not a tensor of a V2 datatype`);
    return spec;
  });
  const hasBatchAxis = inputs.some((input) => input.shape?.[0] === -1);
  const outputs = session.outputMetadata.flatMap((value) => {
    const spec = specOf(value, model);
    if (!spec) {
      onEvent(`the ONNX output ${quote(value.name)} is not a tensor of a V2 datatype, so it is left out`);
      return [];
    }
    const perRow = hasBatchAxis && model.labels.has(spec.name) && spec.shape?.length;
    return [perRow ? { ...spec, shape: spec.shape!.with(0, -1) } : spec];
  });
  if (outputs.length === 0) throw new Error('none of its outputs is a tensor of a V2 datatype');
  return { inputs, outputs, platform: 'onnxruntime_onnx' };
}

function specOf(value: InferenceSession.ValueMetadata, { ranked }: PreparedModel): TensorSpec | undefined {
  if (!value.isTensor) return undefined;
  const { name } = value;
  const datatype = DATATYPE_OF.get(value.type);
  const shape = value.shape.map((size) => (typeof size === 'number' ? size : -1));
  return datatype && (shape.length > 0 || ranked.has(name) ? { name, datatype, shape } : { name, datatype });
}
