import { copyFile, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PEERS_DIR } from './environment.js';
import { buildModels, forestOnnx } from './models.js';

const tensor = (kind: string, name: string, size: number, type = 'FP32') =>
  `${kind} { name: "${name}" data_type: TYPE_${type} dims: [${size}] }`;
const pair = (kind: string, key: string, value = key) => `${kind}_map { key: "${key}" value: "${value}" }`;
const step = (model: string, ...maps: string[]) =>
  `step { model_name: "${model}" model_version: -1 ${maps.join(' ')} }`;

const ANSWER = [tensor('output', 'species', 1, 'INT64'), tensor('output', 'confidence', 1)];
const STEPS = {
  scale: [tensor('input', 'mm', 4), tensor('output', 'cm', 4)],
  forest: [tensor('input', 'X', 4), tensor('output', 'probabilities', 3)],
  best: [tensor('input', 'scores', 3), ...ANSWER],
};
const ENSEMBLE = [
  'platform: "ensemble"',
  tensor('input', 'mm', 4),
  ...ANSWER,
  'ensemble_scheduling {',
  step('scale', pair('input', 'mm'), pair('output', 'cm')),
  step('forest', pair('input', 'X', 'cm'), pair('output', 'probabilities')),
  step('best', pair('input', 'scores', 'probabilities'), pair('output', 'species'), pair('output', 'confidence')),
  '}',
];

/**
 * Writes a Triton repository whose ensemble, `flower`, has three ONNX steps. The Triton at hand has only the Python
 * backend, so for that each graph gets a `model.py`.
 */
export async function writeEnsemble(root: string, backend: 'onnxruntime' | 'python'): Promise<void> {
  const graphs = await buildModels('mlserver', 'build_ensemble.py');
  const write = async (name: string, lines: string[]) => {
    await mkdir(join(root, name, '1'), { recursive: true });
    await writeFile(join(root, name, 'config.pbtxt'), ['max_batch_size: 256', ...lines].join('\n'));
  };
  await write('flower', ENSEMBLE);
  for (const [name, tensors] of Object.entries(STEPS)) {
    const threads = 'parameters { key: "intra_op_thread_count" value { string_value: "1" } }';
    await write(name, [
      `backend: "${backend}"`,
      ...tensors,
      'dynamic_batching {}',
      'instance_group { kind: KIND_CPU }',
      threads,
    ]);
    const graph = name === 'forest' ? (await forestOnnx()).path : join(graphs, `${name}.onnx`);
    await copyFile(graph, join(root, name, '1/model.onnx'));
    if (backend === 'python') await copyFile(join(PEERS_DIR, 'python/triton_onnx.py'), join(root, name, '1/model.py'));
  }
}
