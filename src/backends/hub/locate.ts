import { filesOf } from '../../config/files.js';
import { HUB_FORM, hubModelOf, isOnHub } from '../../config/hub.js';
import { valueAt } from '../../config/paths.js';
import { ConfigError } from '../../config/problems.js';
import type { Settings } from '../../config/schema.js';
import { messageOf, quote } from '../../core/errors.js';
import { USUAL_GRAPHS } from '../../protocols/shared/graph-folder.js';

/** The same settings, with each model on a hub replaced by its local copy. */
export async function withLocalFolders(settings: Settings, report: (message: string) => void): Promise<Settings> {
  const remote = filesOf(settings).filter(({ file }) => isOnHub(file));
  if (remote.length === 0) return settings;
  const local = structuredClone(settings);
  for (const { path, file } of remote) {
    const owner = valueAt(local, path.slice(0, -1)) as Record<string, string | undefined>;
    const graphs = path[0] !== 'backends' ? [] : owner.graph === undefined ? USUAL_GRAPHS : [owner.graph];
    owner[path.at(-1)!] = await fetchFolder(file, graphs, report).catch((error: unknown) => {
      throw new ConfigError([{ path, message: messageOf(error) }]);
    });
  }
  return local;
}

export async function fetchFolder(
  location: string,
  graphs: readonly string[],
  report: (message: string) => void,
): Promise<string> {
  const model = hubModelOf(location);
  if (!model) throw new Error(`${quote(location)} is not a model's name; ${HUB_FORM}`);
  return (await import('./snapshot.js')).snapshotOf(model, { graphs, report });
}
