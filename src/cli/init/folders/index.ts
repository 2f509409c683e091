import { basename } from 'node:path';
import { fetchFolder } from '../../../backends/hub/locate.js';
import { hubModelOf, isOnHub } from '../../../config/hub.js';
import { hasTokenizer } from '../../../model/folder/text.js';
import { USUAL_GRAPHS } from '../../../protocols/shared/graph-folder.js';
import type { Draft } from '../draft.js';
import { backendName, modelName } from '../names.js';
import type { FolderTarget } from '../target.js';

export async function addFolder(draft: Draft, { location }: FolderTarget): Promise<void> {
  const isRemote = isOnHub(location);
  const folder = isRemote ? await fetchFolder(location, USUAL_GRAPHS, (message) => console.error(message)) : location;
  const name = basename(isRemote ? hubModelOf(location)!.name : location);
  const backend = backendName(draft, name);
  draft.backends.push({ name: backend, settings: { type: 'onnx', path: location } });
  // The rows of a text model are independent by construction, so there is nothing for `check` to find out first.
  draft.models.push({
    name: modelName(draft, name),
    backend,
    settings: { batching: hasTokenizer(folder) || undefined },
  });
}
