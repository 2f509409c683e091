import type { Link } from './cycles.js';
import type { ModelSettings } from './model-schema.js';
import { entriesAt, type Path, valueAt } from './paths.js';

/** Where the model at a path of a config, as written or as parsed, names the others that its calls may reach. */
export function linksOf(config: unknown, at: Path): Link[] {
  const below = (...path: Path): Path[] => entriesAt(config, [...at, ...path]).map(([key]) => [...at, ...path, key]);
  const named = [
    [...at, 'fallback'],
    [...at, 'shadow', 'model'],
    [...at, 'monitor', 'model'],
    ...below('versions'),
    ...below('pipeline', 'steps').map((step) => [...step, 'model']),
  ];
  return [
    ...below('split').map((path): Link => [path, String(path.at(-1))]),
    ...named.flatMap((path): Link[] => {
      const target = valueAt(config, path);
      return typeof target === 'string' || typeof target === 'number' ? [[path, String(target)]] : [];
    }),
  ];
}

export function dependenciesOf(model: ModelSettings): string[] {
  return linksOf(model, []).map(([, name]) => name);
}
