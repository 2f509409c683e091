import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { cached, PEERS_DIR, readPeerFile, run } from './environment.js';

export interface DjlArray {
  name?: string;
  dtype: 'BOOLEAN' | 'INT8' | 'UINT8' | 'INT32' | 'INT64' | 'FLOAT16' | 'FLOAT32' | 'FLOAT64';
  shape: number[];
  /** Row-major, as Java prints numbers: `1.0`, `NaN`, `9007199254740993`. Booleans are `0` and `1`. */
  values: string[];
}

/** What DJL's `NDList.decode` makes of ndlist, npz or npy bytes. */
export async function djlDecode(bytes: Uint8Array): Promise<DjlArray[]> {
  return JSON.parse((await convert('read', bytes)).toString());
}

/** The bytes that DJL's `NDList.encode` writes. */
export function djlEncode(arrays: DjlArray[], format: 'ND_LIST' | 'NPZ' = 'ND_LIST'): Promise<Buffer> {
  return convert('write', JSON.stringify(arrays), format);
}

async function classPath(): Promise<string> {
  const files = ['java/pom.xml', 'java/NdListTool.java'];
  const [pom, source] = files.map((file) => join(PEERS_DIR, file)) as [string, string];
  const dir = await cached('tools/djl', await Promise.all(files.map(readPeerFile)), async (dir) => {
    await run('mvn', ['-q', '-B', '-f', pom, 'dependency:copy-dependencies', `-DoutputDirectory=${dir}`]);
    await run('javac', ['-cp', join(dir, '*'), '-d', dir, source]);
  });
  return [dir, join(dir, '*')].join(delimiter);
}

async function convert(verb: 'read' | 'write', input: Uint8Array | string, ...rest: string[]): Promise<Buffer> {
  const classes = await classPath();
  const dir = await mkdtemp(join(tmpdir(), 'djl-'));
  try {
    await writeFile(join(dir, 'in'), input);
    await run('java', ['-cp', classes, 'NdListTool', verb, 'in', 'out', ...rest], { cwd: dir });
    return await readFile(join(dir, 'out'));
  } finally {
    await rm(dir, { recursive: true });
  }
}
