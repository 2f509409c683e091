import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const PEERS_DIR = fileURLToPath(new URL('.', import.meta.url));
export const CACHE_DIR = resolve(process.env.TENSORGATE_CACHE ?? join(PEERS_DIR, '../../../.cache'));

const UV = 'uv==0.13.15';
export const PYTHON = '3.11';
export const COMMAND_TIMEOUT_MS = 20 * 60_000;

export type EnvironmentName =
  | 'alibi-detect'
  | 'clients'
  | 'infinity'
  | 'kserve'
  | 'mlflow'
  | 'mlflow1'
  | 'mlserver'
  | 'perf-analyzer'
  | 'sagemaker'
  | 'seldon'
  | 'text-clients'
  | 'torchserve'
  | 'triton';

/** What only conda-forge has: PyPI's torch for Linux brings gigabytes of CUDA libraries. */
const CONDA_PACKAGES: Partial<Record<EnvironmentName, string[]>> = {
  infinity: [`python=${PYTHON}`, 'pytorch-cpu=2.8'],
  torchserve: [`python=${PYTHON}`, 'pytorch-cpu=2.13.0', 'torchvision=0.28.0=cpu*', 'numpy=2.4.6', 'pillow=12.3.0'],
};

/** Keeps peers and clients from reporting usage or looking for cloud credentials. */
const OFFLINE = {
  AWS_ACCESS_KEY_ID: 'dummy',
  AWS_SECRET_ACCESS_KEY: 'dummy',
  AWS_DEFAULT_REGION: 'us-east-1',
  AWS_EC2_METADATA_DISABLED: 'true',
  DO_NOT_TRACK: 'true',
  HF_HUB_DISABLE_TELEMETRY: '1',
  MLFLOW_DISABLE_TELEMETRY: 'true',
  OPT_OUT_TRACKING: 'true',
  ORT_DISABLE_TELEMETRY: '1',
};

export interface RunOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

/** Runs a program to its end and returns its stdout. A failure rejects with its stderr. */
export async function run(command: string, args: string[], options: RunOptions = {}): Promise<string> {
  const { stdout } = await promisify(execFile)(command, args, {
    cwd: options.cwd,
    env: childVariables(options.env),
    maxBuffer: 256 * 1024 * 1024,
    timeout: COMMAND_TIMEOUT_MS,
  });
  return stdout;
}

export function childVariables(extra: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  // uv installs no bytecode, so unless Python may cache it every start compiles thousands of modules.
  return { ...process.env, ...OFFLINE, PYTHONDONTWRITEBYTECODE: undefined, ...extra };
}

const builds = new Map<string, Promise<string>>();

/**
 * Returns a directory in the cache, built first unless it was last built from the same recipe.
 * The recipe's hash is written last, so an interrupted build is redone.
 */
export function cached(name: string, recipe: string[], build: (dir: string) => Promise<unknown>): Promise<string> {
  const dir = join(CACHE_DIR, name);
  const stamp = `${dir}.built`;
  // Environments hold absolute paths, so a cache that has moved is rebuilt.
  const hash = createHash('sha256')
    .update(JSON.stringify([dir, recipe]))
    .digest('hex');

  async function refresh(): Promise<string> {
    if ((await readFile(stamp, 'utf8').catch(() => '')) === hash) return dir;
    await rm(stamp, { force: true });
    await rm(dir, { recursive: true, force: true });
    await mkdir(dir, { recursive: true });
    await build(dir);
    await writeFile(stamp, hash);
    return dir;
  }

  if (!builds.has(name)) builds.set(name, refresh());
  return builds.get(name)!;
}

export function readPeerFile(path: string): Promise<string> {
  return readFile(join(PEERS_DIR, path), 'utf8');
}

async function uv(args: string[]): Promise<void> {
  const home = await cached('tools/uv', [UV], async (dir) => {
    await run('python3', ['-m', 'venv', dir]);
    await run(join(dir, 'bin/pip'), ['install', '--quiet', UV]);
  });
  await run(join(home, 'bin/uv'), args);
}

export async function installFromCondaForge(dir: string, packages: string[]): Promise<void> {
  // micromamba refuses a prefix that exists already.
  await rm(dir, { recursive: true });
  await run('micromamba', ['create', '-yq', '--override-channels', '-c', 'conda-forge', '-p', dir, ...packages]);
}

export interface Environment {
  dir: string;
  /** The path of a program installed in the environment. */
  bin(program: string): string;
  /** Variables that activate it, with the peers' Python modules importable. */
  variables: NodeJS.ProcessEnv;
  /** Everything it was built from. */
  recipe: string[];
  /** The pinned version of a package. */
  version(packageName: string): string;
}

/** The Python environment of `requirements/<name>.txt`, installed on first use. */
export async function environment(name: EnvironmentName): Promise<Environment> {
  const file = `requirements/${name}.txt`;
  const pins = (await readPeerFile(file)).split('\n').filter((line) => /^\w/.test(line));
  const conda = CONDA_PACKAGES[name];
  const recipe = [PYTHON, ...pins, ...(conda ?? [])];
  const dir = await cached(`envs/${name}`, recipe, async (dir) => {
    await (conda ? installFromCondaForge(dir, conda) : uv(['venv', '--python', PYTHON, dir]));
    await uv(['pip', 'install', '--python', join(dir, 'bin/python'), '--no-deps', '-r', join(PEERS_DIR, file)]);
  });
  return {
    dir,
    recipe,
    bin: (program) => join(dir, 'bin', program),
    variables: { PATH: `${join(dir, 'bin')}${delimiter}${process.env.PATH}`, PYTHONPATH: join(PEERS_DIR, 'python') },
    version(packageName) {
      const version = pins.find((pin) => pin.startsWith(`${packageName}==`))?.split('==')[1];
      if (!version) throw new Error(`${file} does not pin ${packageName}`);
      return version;
    },
  };
}

/** Runs `python SCRIPT ...ARGS` in an environment and returns its stdout. For inline code, pass `-c` as the script. */
export async function runPython(name: EnvironmentName, script: string, args: string[] = []): Promise<string> {
  const env = await environment(name);
  return run(env.bin('python'), [script, ...args], { env: env.variables });
}
