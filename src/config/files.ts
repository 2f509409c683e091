import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { FILE_SCHEMAS } from '../core/units.js';
import type { Path } from './paths.js';
import { entriesAt, valueAt } from './paths.js';
import { configSchema } from './schema.js';

interface Pattern {
  /** `*` is every key. */
  readonly keys: readonly string[];
  readonly kind: 'file' | 'location' | 'output';
}

/** Where a schema has files. */
function patternsOf(schema: z.core.$ZodType): Pattern[] {
  const kind = FILE_SCHEMAS.get(schema)?.kind;
  if (kind) return [{ keys: [], kind }];
  const below = (key: string, child: z.core.$ZodType) =>
    patternsOf(child).map((rest) => ({ ...rest, keys: [key, ...rest.keys] }));
  if (schema instanceof z.ZodObject) return Object.entries(schema.shape).flatMap(([key, child]) => below(key, child));
  if (schema instanceof z.ZodRecord) return below('*', schema.valueType);
  if (schema instanceof z.ZodArray) return below('*', schema.element);
  if (schema instanceof z.ZodUnion) return schema.options.flatMap(patternsOf);
  if (schema instanceof z.ZodPipe) return patternsOf(schema.in);
  const { def } = schema._zod;
  return 'innerType' in def ? patternsOf(def.innerType as z.core.$ZodType) : [];
}

// Where two types of backend have one key, the first decides.
const PATTERNS = patternsOf(configSchema).filter(
  ({ keys }, at, all) => all.findIndex((other) => other.keys.join() === keys.join()) === at,
);

/** The files that a config has the gateway read. */
export function filesOf(config: unknown): ReturnType<typeof pathsOf> {
  return pathsOf(config).filter(({ kind }) => kind !== 'output');
}

/** The paths in a config, each with its place there. */
export function pathsOf(config: unknown): { path: Path; file: string; kind: Pattern['kind'] }[] {
  const step = (paths: Path[], key: string): Path[] =>
    paths.flatMap((path) =>
      key === '*' ? entriesAt(config, path).map(([name]) => [...path, name]) : [[...path, key]],
    );
  return PATTERNS.flatMap(({ keys, kind }) =>
    keys.reduce(step, [[]]).flatMap((path) => {
      const file = valueAt(config, path);
      return typeof file === 'string' ? [{ path, file, kind }] : [];
    }),
  );
}

/** Changes whenever the file does, or the link that leads to it is pointed at another. A folder counts two levels deep. */
export function stampOf(file: string, depth = 2): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : 'missing';
  const names = depth === 0 ? [] : readdirSync(file).filter((name) => !name.startsWith('.'));
  return names.map((name) => `${name} ${stampOf(join(file, name), depth - 1)}`).join();
}

/** Equal for two configs exactly when they, and the files that they name, are the same. */
export function fingerprintOf(config: unknown): string {
  return JSON.stringify([config, filesOf(config).map(({ file }) => stampOf(file))]);
}
