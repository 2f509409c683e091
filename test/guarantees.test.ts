import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/gateway.js';

const page = readFileSync(join(ROOT, 'docs/guarantees.md'), 'utf8');

/** The strings that open a call of `test`, `test.each(...)` or `test.for(...)`. */
function testNamesIn(file) {
  const source = readFileSync(join(ROOT, file), 'utf8');
  return [...source.matchAll(/(?:\btest|\bit|\))\(\s*(['"])(.+?)\1,/g)].map((match) => match[2]);
}

test('every file that the guarantees page names exists', () => {
  const files = [...page.matchAll(/`([\w/.-]+\.ts)`/g)].map(([, file]) => file);
  expect(files.filter((file) => !existsSync(join(ROOT, file)))).toEqual([]);
});

test('every test that the guarantees page names exists', () => {
  const named = [...page.matchAll(/`(\S+\.test\.ts)`: "(.+?)"(?=<br>| \|)/g)];
  expect(named.length).toBe(page.split('.test.ts`:').length - 1);
  expect(named.length).toBeGreaterThan(0);
  expect(named.filter(([, file, name]) => !testNamesIn(file).includes(name)).map(([text]) => text)).toEqual([]);
});
