import { statSync } from 'node:fs';
import { valueAt } from './issues.js';
import type { Path } from './problems.js';
import { entriesAt } from './references.js';

/** Where a config names files; `*` is every key. */
const FILE_KEYS = [
  ...['cert', 'key', 'clientCa'].map((key) => ['server', 'tls', key]),
  ...['ca', 'cert', 'key'].map((key) => ['backends', '*', 'tls', key]),
  ['backends', '*', 'path'],
  ['backends', '*', 'mlmodel'],
  ['models', '*', 'labels'],
];

/** The files that a config names, each with its place in the config. */
export function filesOf(config: unknown): { path: Path; file: string }[] {
  return FILE_KEYS.flatMap(([section, key, ...rest]) => {
    const keys = key === '*' ? entriesAt(config, [section!]).map(([name]) => name) : [key!];
    return keys.flatMap((name) => {
      const path = [section!, name, ...rest];
      const file = valueAt(config, path);
      return typeof file === 'string' ? [{ path, file }] : [];
    });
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
