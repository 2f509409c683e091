import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** All that has been captured in a folder. */
export const textIn = (folder) =>
  readdirSync(folder)
    .sort()
    .map((name) => readFileSync(join(folder, name), 'utf8'))
    .join('');

export const linesIn = (folder) =>
  textIn(folder)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
