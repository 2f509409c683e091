import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cached, type EnvironmentName, environment, PEERS_DIR, readPeerFile, run } from './environment.js';

/** What a classifier's own library answers for the iris rows. */
export interface Predictions {
  predict: number[];
  predict_proba: number[][];
}

export interface ForestExpected {
  /** All 150 iris rows. */
  rows: number[][];
  forest: Predictions;
}

/**
 * Runs `python/<script>` in an empty directory of the cache and returns that directory.
 * It runs again when the environment, the script or one of the modules it `imports` changes.
 */
export async function buildModels(name: EnvironmentName, script: string, imports: string[] = []): Promise<string> {
  const env = await environment(name);
  const sources = await Promise.all([script, ...imports].map((file) => readPeerFile(`python/${file}`)));
  return cached(`models/${name}/${script.replace(/^build_|\.py$/g, '')}`, [...env.recipe, ...sources], (dir) =>
    run(env.bin('python'), [join(PEERS_DIR, 'python', script)], { cwd: dir, env: env.variables }),
  );
}

export async function readExpected<Expected>(dir: string): Promise<Expected> {
  return JSON.parse(await readFile(join(dir, 'expected.json'), 'utf8'));
}

/**
 * The 100-tree forest as ONNX: `X` FP32 [N,4] to `label` INT64 [N] and `probabilities` FP32 [N,3].
 * `stumpPath` is a worse model with the same signature.
 */
export async function forestOnnx(): Promise<{ path: string; stumpPath: string; expected: ForestExpected }> {
  const dir = await buildModels('mlserver', 'build_forest_onnx.py', ['iris.py']);
  return { path: join(dir, 'forest.onnx'), stumpPath: join(dir, 'stump.onnx'), expected: await readExpected(dir) };
}
