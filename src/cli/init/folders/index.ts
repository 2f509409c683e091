import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fetchFolder } from '../../../backends/hub/locate.js';
import { hubModelOf, isOnHub } from '../../../config/hub.js';
import { suggest } from '../../../config/problems.js';
import { quote } from '../../../core/errors.js';
import { hasTokenizer } from '../../../model/folder/text.js';
import { USUAL_GRAPHS } from '../../../protocols/shared/graph-folder.js';
import type { Draft } from '../draft.js';
import { backendName, modelName } from '../names.js';
import type { FolderTarget } from '../target.js';
import { addMlflowFolder } from './mlflow.js';
import { addRepository, repositoryAt } from './triton.js';

/** `modelNames` picks some models of a repository, or names the one model of an MLflow folder. */
export async function addFolder(
  draft: Draft,
  { location }: FolderTarget,
  modelNames: readonly string[],
): Promise<void> {
  if (isOnHub(location)) return addHubFolder(draft, location);
  if (existsSync(join(location, 'MLmodel'))) return addMlflowFolder(draft, location, modelNames[0]);
  const repository = repositoryAt(location);
  if (!repository) return addHubFolder(draft, location);
  const { root, names } = repository;
  const unknown = modelNames.find((name) => !names.includes(name));
  if (unknown !== undefined) throw new Error(`${location} has no model ${quote(unknown)}${suggest(unknown, names)}`);
  return addRepository(draft, root, modelNames.length > 0 ? modelNames : names);
}

/** A Hugging Face or sentence-transformers folder, here or on a hub. */
async function addHubFolder(draft: Draft, location: string): Promise<void> {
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
