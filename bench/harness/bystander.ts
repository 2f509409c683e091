import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { translatedSum } from './traffic.js';

export interface Waits {
  readonly live: number[];
  readonly small: number[];
}

/** A liveness probe and a caller of the model `sum`, each every 10 ms. A wrong answer to either fails the run. */
export function startBystander(url: string, headers: Record<string, string> = {}) {
  const { path, cases } = translatedSum();
  const { body, expected } = cases[0]!;
  const workerData = { url, path, body: JSON.stringify(body), expected, headers };
  const worker = new Worker(new URL('probes.mjs', import.meta.url), { workerData });
  const failed = once(worker, 'error').then(([error]) => Promise.reject(error));
  failed.catch(() => undefined);
  return {
    /** The waits since it was last asked, in milliseconds. */
    async waits(): Promise<Waits> {
      worker.postMessage('');
      return ((await Promise.race([failed, once(worker, 'message')])) as [Waits])[0];
    },
    stop: () => worker.terminate(),
  };
}
