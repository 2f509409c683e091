import { join } from 'node:path';
import { environment } from './environment.js';
import { buildModels, type ForestExpected, readExpected } from './models.js';
import { freePorts, HOST, type Peer, startPeer } from './process.js';

export type MlflowModel = 'forest' | 'table' | 'dtypes' | 'mirror' | 'typed-mirror';

export interface MlflowOptions {
  /** Server processes; 1 by default. */
  workers?: number;
}

export interface MlflowPeer extends Peer {
  /** The path of the served model's `MLmodel` file. */
  mlmodelPath: string;
  expected: ForestExpected;
}

/** The current scoring server. It holds one model. */
export function startMlflow(model: MlflowModel = 'forest', options: MlflowOptions = {}): Promise<MlflowPeer> {
  return serve('mlflow', model, options);
}

/** The 1.x scoring server, with the same models. Its `table` takes no params. */
export function startMlflow1(model: MlflowModel = 'forest', options: MlflowOptions = {}): Promise<MlflowPeer> {
  return serve('mlflow1', model, options);
}

async function serve(name: 'mlflow' | 'mlflow1', model: MlflowModel, options: MlflowOptions): Promise<MlflowPeer> {
  const env = await environment(name);
  const built = await buildModels(name, 'build_mlflow.py', ['iris.py', 'mirror.py']);
  const { port } = await freePorts('port');
  const flags = { 'model-uri': join(built, model), host: HOST, port, workers: options.workers ?? 1 };
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  const peer = await startPeer({
    name,
    version: env.version('mlflow'),
    port,
    ready: ['/ping'],
    prepare: () => ({
      command: [env.bin('mlflow'), 'models', 'serve', '--env-manager=local', ...args],
      env: env.variables,
    }),
  });
  return { ...peer, mlmodelPath: join(built, model, 'MLmodel'), expected: await readExpected(built) };
}
