import { cycles } from './cycles.js';
import { linksOf } from './links.js';
import { BACKEND_KEYS } from './model-schema.js';
import type { Path } from './paths.js';
import { entriesAt, valueAt } from './paths.js';
import { checkPipeline } from './pipeline-references.js';
import { type Problem, suggest } from './problems.js';

const KINDS = ['backend', 'split', 'pipeline'];
/** Of the keys for a model with a backend, those that a pipeline has no use for. */
const STEP_KEYS = ['upstreamModel', 'text', 'sendAs'];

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
    for (const [path, target] of linksOf(config, at)) check('model', path, target, path.at(-2) === 'split');
    if (KINDS.filter((kind) => has(...at, kind)).length !== 1) {
      const message = 'a model needs exactly one of "backend", "split" and "pipeline"';
      problems.push({ path: at, atKey: true, message });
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
    if (has(...at, 'pipeline')) {
      problems.push(...checkPipeline(config, [...at, 'pipeline']));
      for (const key of STEP_KEYS.filter((each) => has(...at, each))) {
        problems.push({ path: [...at, key], atKey: true, message: 'set this on the model of a step instead' });
      }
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
    ...cycles(models, (name) => linksOf(config, ['models', name])),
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
