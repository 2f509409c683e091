import type { Protocol } from '../descriptor.js';
import { inProcess } from '../descriptor.js';
import { ONNX_KEYS, onnxBackend } from './backend.js';

export const onnx = {
  name: 'onnx',
  title: 'ONNX Runtime',
  callers: null,
  backends: [inProcess({ type: 'onnx', keys: ONNX_KEYS, open: onnxBackend, recognition: { extension: '.onnx' } })],
} as const satisfies Protocol;
