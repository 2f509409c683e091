import { withLocalFolders } from '../../backends/hub/locate.js';
import { loadConfig } from '../../config/load.js';
import type { Runtime } from '../../runtime/runtime.js';
import { tuneHeap } from '../../server/process/heap.js';
import { openQuietly } from '../quiet-runtime.js';
import type { InputOptions } from './input.js';

export interface RunOptions extends InputOptions {
  readonly config: string;
  readonly rows?: number;
  readonly concurrency: number;
}

/** Opens a config for a run over a file. No fallback answers, since every row is to be the named model's. */
export async function withRuntime<Result>(file: string, work: (runtime: Runtime) => Promise<Result>): Promise<Result> {
  const { settings, locate } = loadConfig(file);
  const local = await withLocalFolders(settings, (message) => console.error(message));
  const runtime = await openQuietly(local, { fallback: undefined }).catch((error: unknown) => {
    throw locate(error);
  });
  tuneHeap(runtime.env.budget);
  const result = await work(runtime);
  await runtime.close();
  return result;
}
