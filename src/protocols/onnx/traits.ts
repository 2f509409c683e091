import type { Traits } from '../../core/replica.js';

export const ONNX_TRAITS: Traits = {
  protocol: 'onnx',
  operations: ['predict'],
  // Accepted and ignored, as by Triton's ONNX backend.
  parameters: true,
  selectsOutputs: true,
};
