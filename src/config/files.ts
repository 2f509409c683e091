import { statSync } from 'node:fs';
import { z } from 'zod';
import { FILE_SCHEMAS } from '../core/units.js';
import type { Path } from './paths.js';
import { entriesAt, valueAt } from './paths.js';
import { configSchema } from './schema.js';

/** Where a schema has files; `*` is every key. */
function patternsOf(schema: z.core.$ZodType): string[][] {
  if (FILE_SCHEMAS.get(schema)) return [[]];
  const below = (key: string, child: z.core.$ZodType) => patternsOf(child).map((rest) => [key, ...rest]);
  if (schema instanceof z.ZodObject) return Object.entries(schema.shape).flatMap(([key, child]) => below(key, child));
  if (schema instanceof z.ZodRecord) return below('*', schema.valueType);
  if (schema instanceof z.ZodUnion) return schema.options.flatMap(patternsOf);
  if (schema instanceof z.ZodPipe) return patternsOf(schema.in);
  const { def } = schema._zod;
  return 'innerType' in def ? patternsOf(def.innerType as z.core.$ZodType) : [];
}

const PATTERNS = [...new Map(patternsOf(configSchema).map((pattern) => [pattern.join(), pattern])).values()];

/** The files that a config names, each with its place in the config. */
export function filesOf(config: unknown): { path: Path; file: string }[] {
  const step = (paths: Path[], key: string): Path[] =>
    paths.flatMap((path) =>
      key === '*' ? entriesAt(config, path).map(([name]) => [...path, name]) : [[...path, key]],
    );
  return PATTERNS.flatMap((pattern) => pattern.reduce(step, [[]])).flatMap((path) => {
    const file = valueAt(config, path);
    return typeof file === 'string' ? [{ path, file }] : [];
  });
}

/** Changes whenever the file does, or the link that leads to it is pointed at another. */
export function stampOf(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : 'missing';
}

/** Equal for two configs exactly when they, and the files that they name, are the same. */
export function fingerprintOf(config: unknown): string {
  return JSON.stringify([config, filesOf(config).map(({ file }) => stampOf(file))]);
}
