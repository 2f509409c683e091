import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/gateway.js';

const SOURCE = join(ROOT, 'src');

/** Each relative import under a folder of src/, with both ends as paths from there. */
function importsUnder(folder) {
  const files = readdirSync(join(SOURCE, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts') && !name.endsWith('.test.ts'))
    .map((name) => join(SOURCE, folder, name));
  const imports = files.flatMap((file) =>
    Array.from(readFileSync(file, 'utf8').matchAll(/\b(?:from |import[ (])'(\.[^']*)'/g), ([, path]) => ({
      from: relative(SOURCE, file).split(sep),
      to: relative(SOURCE, join(dirname(file), path)).split(sep),
    })),
  );
  expect(imports.length).toBeGreaterThan(0);
  return imports;
}

test('the core imports no other folder', () => {
  expect(importsUnder('core').filter(({ to }) => to[0] !== 'core')).toEqual([]);
});

test('no protocol imports another, and what they share imports none', () => {
  const strays = importsUnder('protocols').filter(
    ({ from, to }) =>
      from.length > 2 && to[0] === 'protocols' && ![from[1], 'shared', 'http.js', 'grpc.js'].includes(to[1]),
  );
  expect(strays).toEqual([]);
});
