import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type EnvironmentName, environment } from './environment.js';
import { buildModels, type ForestExpected, forestOnnx, type Predictions, readExpected } from './models.js';
import { freePorts, HOST, type Peer, startPeer } from './process.js';

export interface MlserverExpected extends ForestExpected {
  xgboost: Predictions;
  /** The runtime calls the Booster, whose `predict` gives scores. */
  lightgbm: { predict: number[][] };
  table: Predictions & { records: { age: number; income: number; city: string }[] };
}

export interface DriftCase {
  rows: number[][];
  data: { is_drift: number; distance: number[]; p_val: number[]; threshold: number };
}

export interface MlserverPeer<Expected> extends Peer {
  /** `host:port`, as gRPC clients take it. */
  grpcUrl: string;
  expected: Expected;
}

export interface MlserverOptions {
  /** The models to load; all by default. Fewer start faster. */
  models?: MlserverModel[];
  /** Turns on MLServer's own adaptive batching for every model. */
  batching?: { maxBatchSize: number; maxBatchTimeSeconds: number };
  /** Inference worker processes. The default here, 0, runs models in the server's process. */
  parallelWorkers?: number;
  /** The file that the `onnx` model serves; the forest by default. */
  onnxPath?: string;
}

const MODELS = {
  forest: { implementation: 'mlserver_sklearn.SKLearnModel', file: 'forest.joblib' },
  table: { implementation: 'mlserver_sklearn.SKLearnModel', file: 'table.joblib' },
  xgboost: { implementation: 'mlserver_xgboost.XGBoostModel', file: 'xgboost.json' },
  lightgbm: { implementation: 'mlserver_lightgbm.LightGBMModel', file: 'lightgbm.bst' },
  'mlflow-forest': { implementation: 'mlserver_mlflow.MLflowRuntime', file: 'mlflow/forest' },
  'mlflow-table': { implementation: 'mlserver_mlflow.MLflowRuntime', file: 'mlflow/table' },
  echo: { implementation: 'mlserver_runtimes.Echo', file: '.' },
  mirror: { implementation: 'mlserver_runtimes.Mirror', file: '.' },
  'typed-mirror': { implementation: 'mlserver_runtimes.Mirror', file: '.' },
  onnx: { implementation: 'mlserver_runtimes.Onnx', file: '.' },
};

export type MlserverModel = keyof typeof MODELS;

interface ModelSettings {
  name: string;
  implementation: string;
  parameters: { uri: string };
  inputs?: { name: string; datatype: string; shape: number[] }[];
}

export async function startMlserver(options: MlserverOptions = {}): Promise<MlserverPeer<MlserverExpected>> {
  const built = await buildModels('mlserver', 'build_mlserver.py', ['iris.py', 'mirror.py', 'build_mlflow.py']);
  const names = options.models ?? (Object.keys(MODELS) as MlserverModel[]);
  const models: ModelSettings[] = [];
  for (const name of names) {
    const { implementation, file } = MODELS[name];
    const uri = name === 'onnx' ? (options.onnxPath ?? (await forestOnnx()).path) : join(built, file);
    const inputs = name === 'typed-mirror' ? [{ name: 'x', datatype: 'FP32', shape: [-1, -1] }] : undefined;
    models.push({ name, implementation, parameters: { uri }, inputs });
  }
  return serve('mlserver', models, await readExpected(built), options);
}

/** MLServer with one model, `drift`: a Kolmogorov-Smirnov detector whose reference is the iris data. */
export async function startAlibiDetect(): Promise<MlserverPeer<{ same: DriftCase; drifted: DriftCase }>> {
  const built = await buildModels('alibi-detect', 'build_drift.py', ['iris.py']);
  const implementation = 'mlserver_alibi_detect.AlibiDetectRuntime';
  const model = { name: 'drift', implementation, parameters: { uri: join(built, 'drift') } };
  return serve('alibi-detect', [model], await readExpected(built), {});
}

async function serve<Expected>(
  name: EnvironmentName,
  models: ModelSettings[],
  expected: Expected,
  { batching, parallelWorkers = 0 }: MlserverOptions,
): Promise<MlserverPeer<Expected>> {
  const env = await environment(name);
  const ports = await freePorts('http', 'grpc', 'metrics');
  const peer = await startPeer({
    name,
    version: env.version('mlserver'),
    port: ports.http,
    ready: models.map((model) => `/v2/models/${model.name}/ready`),
    async prepare(dir) {
      const settings = {
        host: HOST,
        http_port: ports.http,
        grpc_port: ports.grpc,
        metrics_port: ports.metrics,
        parallel_workers: parallelWorkers,
        // Debug mode, the default, logs every request.
        debug: false,
      };
      await writeFile(join(dir, 'settings.json'), JSON.stringify(settings));
      for (const model of models) {
        const batch = { max_batch_size: batching?.maxBatchSize, max_batch_time: batching?.maxBatchTimeSeconds };
        await mkdir(join(dir, 'models', model.name), { recursive: true });
        await writeFile(join(dir, 'models', model.name, 'model-settings.json'), JSON.stringify({ ...model, ...batch }));
      }
      return { command: [env.bin('mlserver'), 'start', dir], env: env.variables };
    },
  });
  return { ...peer, grpcUrl: `${HOST}:${ports.grpc}`, expected };
}
