import { BACKEND_KEYS } from './model-schema.js';
import type { Path } from './paths.js';
import { entriesAt, valueAt } from './paths.js';
import { type Problem, suggest } from './problems.js';

/**
 * Checks how the parts of a config refer to each other. It reads the config as written, so that these problems
 * are reported together with the schema's.
 */
export function checkReferences(config: unknown): Problem[] {
  const problems: Problem[] = [];
  const keysOf = (...path: Path) => entriesAt(config, path).map(([key]) => key);
  const has = (...path: Path) => valueAt(config, path) !== undefined;
  const models = keysOf('models').map(String);
  const check = (kind: 'model' | 'backend', path: Path, name = valueAt(config, path), atKey = false): void => {
    const known = kind === 'model' ? models : keysOf('backends').map(String);
    if ((typeof name !== 'string' && typeof name !== 'number') || known.includes(String(name))) return;
    problems.push({ path, atKey, message: `no ${kind} ${JSON.stringify(name)}${suggest(String(name), known)}` });
  };

  if (has('models') && models.length === 0) problems.push({ path: ['models'], message: 'there has to be a model' });
  for (const name of models) {
    const at = ['models', name];
    check('backend', [...at, 'backend']);
    check('model', [...at, 'fallback']);
    check('model', [...at, 'shadow', 'model']);
    for (const target of keysOf(...at, 'split')) check('model', [...at, 'split', target], target, true);
    if (has(...at, 'backend') === has(...at, 'split')) {
      problems.push({ path: at, atKey: true, message: 'a model needs exactly one of "backend" and "split"' });
    } else if (has(...at, 'split')) {
      if (!entriesAt(config, [...at, 'split']).some(([, weight]) => weight !== 0)) {
        problems.push({ path: [...at, 'split'], message: 'at least one weight must be above 0' });
      }
      for (const key of BACKEND_KEYS.filter((each) => has(...at, each))) {
        problems.push({ path: [...at, key], atKey: true, message: 'set this on the models of the split instead' });
      }
    } else if (has(...at, 'stickyHeader')) {
      problems.push({ path: [...at, 'stickyHeader'], atKey: true, message: 'this needs "split"' });
    }
    for (const list of ['inputs', 'outputs']) problems.push(...repeats(config, [...at, list], ['name']));
  }
  for (const index of keysOf('mounts')) check('model', ['mounts', index, 'model']);
  for (const index of keysOf('auth', 'keys')) {
    for (const entry of keysOf('auth', 'keys', index, 'models'))
      check('model', ['auth', 'keys', index, 'models', entry]);
  }
  return [
    ...problems,
    ...repeats(config, ['mounts'], ['path', 'port']),
    ...repeats(config, ['auth', 'keys'], ['key']),
    ...cycles(config, models),
  ];
}

function repeats(config: unknown, list: Path, keys: readonly string[]): Problem[] {
  const identities = entriesAt(config, list).map(([, entry]) =>
    JSON.stringify(keys.map((key) => valueAt(entry, [key]))),
  );
  return identities.flatMap((identity, at) => {
    const first = identities.indexOf(identity);
    return first < at ? [{ path: [...list, at], message: `has the same ${keys.join(' and ')} as entry ${first}` }] : [];
  });
}

/** A call must never come back to a model that it has passed, by any mix of splits, fallbacks and shadows. */
function cycles(config: unknown, models: readonly string[]): Problem[] {
  const problems: Problem[] = [];
  const done = new Set<string>();
  const visit = (name: string, trail: readonly string[]): void => {
    if (done.has(name)) return;
    const at = ['models', name];
    const steps: [Path, unknown][] = [
      ...entriesAt(config, [...at, 'split']).map(([target]): [Path, unknown] => [[...at, 'split', target], target]),
      ...[['fallback'], ['shadow', 'model']].map((key): [Path, unknown] => [
        [...at, ...key],
        valueAt(config, [...at, ...key]),
      ]),
    ];
    const route = [...trail, name];
    for (const [path, value] of steps) {
      const target = String(value);
      if (value === undefined || !models.includes(target)) continue;
      if (!route.includes(target)) visit(target, route);
      else
        problems.push({
          path,
          message: `this makes a cycle: ${[...route.slice(route.indexOf(target)), target].join(' > ')}`,
        });
    }
    done.add(name);
  };
  for (const name of models) visit(name, []);
  return problems;
}
