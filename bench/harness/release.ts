import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cached, run } from '../../test/interop/peers/environment.js';

/** The commit that changes in cost are measured against. */
export const RELEASE = '25a989d';

/** Builds it once, from the checkout's history, and gives its program. */
export async function releasedProgram(): Promise<string> {
  const checkout = fileURLToPath(new URL('../..', import.meta.url));
  const folder = await cached('release', [RELEASE], (dir) =>
    run('sh', [
      '-c',
      'mkdir -p "$2" && git -C "$0" archive "$1" | tar -xC "$2" && cd "$2" && npm ci',
      checkout,
      RELEASE,
      dir,
    ]),
  );
  return join(folder, 'dist/cli/main.js');
}
