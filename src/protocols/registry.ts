import { alibiDetect } from './alibi-detect/index.js';
import type { Protocol } from './descriptor.js';
import { djl } from './djl/index.js';
import { huggingface } from './huggingface/index.js';
import { js } from './js/index.js';
import { json } from './json/index.js';
import { kserveV1 } from './kserve-v1/index.js';
import { mlflow, mlflow1 } from './mlflow/index.js';
import { ollama } from './ollama/index.js';
import { onnx } from './onnx/index.js';
import { openai } from './openai/index.js';
import { rerank } from './rerank/index.js';
import { sagemaker } from './sagemaker/index.js';
import { seldon } from './seldon/index.js';
import { tei } from './tei/index.js';
import { tfserving } from './tfserving/index.js';
import { torchserve } from './torchserve/index.js';
import { v2 } from './v2/index.js';

/** Every protocol. Where several share a path and nothing else tells them apart, the first takes it. */
export const PROTOCOLS = [
  json,
  v2,
  tfserving,
  kserveV1,
  seldon,
  mlflow,
  mlflow1,
  torchserve,
  djl,
  sagemaker,
  alibiDetect,
  openai,
  huggingface,
  tei,
  rerank,
  ollama,
  onnx,
  js,
] as const satisfies readonly Protocol[];
