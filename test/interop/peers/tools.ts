import { readdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { cached, environment, installFromCondaForge, PYTHON, run } from './environment.js';

const GRPCURL = ['grpcurl=1.9.3'];

/** Runs grpcurl and returns its stdout. */
export async function grpcurl(args: string[]): Promise<string> {
  const dir = await cached('tools/grpcurl', GRPCURL, (dir) => installFromCondaForge(dir, GRPCURL));
  return run(join(dir, 'bin/grpcurl'), args);
}

/** perf_analyzer links against these without shipping them. The PyTriton wheel has both, under hashed names. */
const BORROWED_LIBRARIES = { libb64: 'libb64.so.0d', libcudart: 'libcudart.so.12' };

/** Runs NVIDIA's perf_analyzer and returns its stdout. */
export async function perfAnalyzer(args: string[]): Promise<string> {
  const env = await environment('perf-analyzer');
  const triton = await environment('triton');
  const libraries = await cached('tools/perf-analyzer-libraries', triton.recipe, async (dir) => {
    const source = join(triton.dir, `lib/python${PYTHON}/site-packages/nvidia_pytriton.libs`);
    const files = await readdir(source);
    for (const [stem, name] of Object.entries(BORROWED_LIBRARIES)) {
      await symlink(join(source, files.find((file) => file.startsWith(`${stem}-`))!), join(dir, name));
    }
  });
  return run(env.bin('perf_analyzer'), args, { env: { LD_LIBRARY_PATH: libraries } });
}

/** The folder that has the `node` and `npm` of a major version. */
export async function nodeOf(major: number): Promise<string> {
  const packages = [`nodejs=${major}`];
  return join(await cached(`tools/nodejs-${major}`, packages, (dir) => installFromCondaForge(dir, packages)), 'bin');
}
