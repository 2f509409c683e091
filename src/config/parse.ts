import { type Stats, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { messageOf } from '../core/errors.js';
import { pathsOf } from './files.js';
import { HUB_FORM, hubModelOf, isOnHub } from './hub.js';
import { explainIssues } from './issues.js';
import { valueAt } from './paths.js';
import { ConfigError, type Problem } from './problems.js';
import { checkReferences } from './references.js';
import { configSchema, type Settings } from './schema.js';

/** Checks a config and fills in its defaults, or throws a ConfigError with every problem. Paths start at `baseDir`. */
export function parseConfig(config: unknown, baseDir: string): Settings {
  const result = configSchema.safeParse(config);
  const problems: Problem[] = [...explainIssues(result.error?.issues ?? [], config), ...checkReferences(config)];
  for (const { path, file, kind } of pathsOf(config)) {
    const absolute = resolve(baseDir, file);
    let stats: Stats | undefined;
    try {
      stats = statSync(absolute);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') {
        problems.push({ path, message: `the path cannot be followed: ${messageOf(error)}` });
        continue;
      }
    }
    if (kind === 'location' && !stats && isOnHub(file)) {
      if (!hubModelOf(file)) problems.push({ path, message: HUB_FORM });
      continue;
    }
    if (kind === 'output') {
      if (stats && !stats.isDirectory()) problems.push({ path, message: `${absolute} is a file, and not a folder` });
    } else if (!stats?.isFile() && !(kind === 'location' && stats))
      problems.push({ path, message: `no file at ${absolute}` });
    if (result.data) (valueAt(result.data, path.slice(0, -1)) as Record<string, unknown>)[path.at(-1)!] = absolute;
  }
  if (!result.success || problems.length > 0) throw new ConfigError(problems);
  return result.data;
}
