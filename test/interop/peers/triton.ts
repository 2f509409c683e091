import { existsSync } from 'node:fs';
import { copyFile, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { writeEnsemble } from './ensemble.js';
import { environment, PEERS_DIR, PYTHON, run } from './environment.js';
import { type ForestExpected, forestOnnx } from './models.js';
import { freePorts, HOST, type Peer, startPeer } from './process.js';

export interface TritonOptions {
  /** The models to load; all by default. Each is a Python process. */
  models?: TritonModel[];
  /** Turns on Triton's own dynamic batcher for the models that have a batch axis. */
  batching?: { maxQueueDelayMicroseconds: number };
  /** Instances of each model; 1 by default. */
  instances?: number;
  /** Serves the repository of `writeEnsemble` in place of the models, and lets callers load and unload. */
  ensemble?: boolean;
}

/** A tensor's name, its datatype as Triton's config spells it, and its dimensions after the batch axis. */
type TensorConfig = [name: string, datatype: string, dims: number[]];

interface ModelConfig {
  maxBatchSize: number;
  inputs: TensorConfig[];
  outputs: TensorConfig[];
}

const NUMERIC = 'BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 FP32 FP64'.split(' ');
const EVERY_TYPE: TensorConfig[] = [
  ...NUMERIC.map((datatype): TensorConfig => [datatype.toLowerCase(), datatype, [-1]]),
  ['bytes', 'STRING', [-1]],
];

/** The behaviour of each is in python/triton_model.py. */
const MODELS = {
  forest: {
    maxBatchSize: 256,
    inputs: [['X', 'FP32', [4]]],
    outputs: [
      ['label', 'INT64', [1]],
      ['probabilities', 'FP32', [3]],
    ],
  },
  double: { maxBatchSize: 8, inputs: [['x', 'FP32', [-1]]], outputs: [['y', 'FP32', [-1]]] },
  types: {
    maxBatchSize: 8,
    inputs: EVERY_TYPE,
    outputs: EVERY_TYPE.map(([name, datatype, dims]) => [`${name}_out`, datatype, dims]),
  },
  text: { maxBatchSize: 8, inputs: [['text', 'STRING', [1]]], outputs: [['echo', 'STRING', [1]]] },
  mirror: {
    maxBatchSize: 32,
    inputs: [
      ['x', 'FP32', [-1]],
      ['n', 'INT64', [-1]],
      ['s', 'STRING', [-1]],
    ],
    outputs: [['seen', 'STRING', [1]]],
  },
  total: { maxBatchSize: 0, inputs: [['x', 'FP32', [-1]]], outputs: [['sum', 'FP32', [1]]] },
} satisfies Record<string, ModelConfig>;

export type TritonModel = keyof typeof MODELS;

function configText({ maxBatchSize, inputs, outputs }: ModelConfig, options: TritonOptions): string {
  const tensor = (kind: string, [name, datatype, dims]: TensorConfig) =>
    `${kind} { name: "${name}" data_type: TYPE_${datatype} dims: [${dims}] }`;
  const lines = [
    'backend: "python"',
    `max_batch_size: ${maxBatchSize}`,
    `instance_group { kind: KIND_CPU count: ${options.instances ?? 1} }`,
    ...inputs.map((input) => tensor('input', input)),
    ...outputs.map((output) => tensor('output', output)),
  ];
  if (options.batching && maxBatchSize > 0) {
    lines.push(`dynamic_batching { max_queue_delay_microseconds: ${options.batching.maxQueueDelayMicroseconds} }`);
  }
  return lines.join('\n');
}

/**
 * The `tritonserver` binary from the PyTriton wheel, on an ordinary model repository.
 * The wheel has only Triton's Python backend, so that backend runs the forest, through onnxruntime.
 */
export async function startTriton(
  options: TritonOptions = {},
): Promise<Peer & { grpcUrl: string; expected: ForestExpected }> {
  const env = await environment('triton');
  const forest = await forestOnnx();
  const names = options.ensemble ? [] : (options.models ?? (Object.keys(MODELS) as TritonModel[]));
  const ports = await freePorts('http', 'grpc');
  const where = 'import sysconfig as s; print(s.get_path("purelib"), s.get_config_var("LIBDIR"), sep="\\n")';
  const [packages, libraries] = (await run(env.bin('python'), ['-c', where])).split('\n') as [string, string];
  const home = join(packages, 'pytriton/tritonserver');

  // The wheel keeps one stub per Python version, and leaves it to the user to put the right one in place.
  const stub = 'triton_python_backend_stub';
  const installedStub = join(home, 'backends/python', stub);
  if (!existsSync(installedStub)) await copyFile(join(home, 'python_backend_stubs', PYTHON, stub), installedStub);

  const peer = await startPeer({
    name: 'triton',
    version: env.version('nvidia-pytriton'),
    port: ports.http,
    ready: (options.ensemble ? ['flower'] : names).map((name) => `/v2/models/${name}/ready`),
    async prepare(dir) {
      if (options.ensemble) await writeEnsemble(join(dir, 'models'), 'python');
      for (const name of names) {
        const model = join(dir, 'models', name);
        await mkdir(join(model, '1'), { recursive: true });
        await writeFile(join(model, 'config.pbtxt'), configText(MODELS[name], options));
        await copyFile(join(PEERS_DIR, 'python/triton_model.py'), join(model, '1/model.py'));
        await copyFile(join(PEERS_DIR, 'python/mirror.py'), join(model, '1/mirror.py'));
      }
      return {
        command: [
          join(home, 'bin/tritonserver'),
          `--model-repository=${join(dir, 'models')}`,
          `--backend-directory=${join(home, 'backends')}`,
          `--http-address=${HOST}`,
          `--http-port=${ports.http}`,
          `--grpc-address=${HOST}`,
          `--grpc-port=${ports.grpc}`,
          '--allow-metrics=false',
          ...(options.ensemble ? ['--model-control-mode=explicit', '--load-model=*'] : []),
        ],
        env: {
          ...env.variables,
          PYTHONPATH: packages,
          LD_LIBRARY_PATH: libraries,
          FOREST_ONNX: forest.path,
        },
      };
    },
  });
  // The wheel's version is not Triton's.
  const { version } = (await (await fetch(`${peer.url}/v2`)).json()) as { version: string };
  return { ...peer, version, grpcUrl: `${HOST}:${ports.grpc}`, expected: forest.expected };
}
