import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/gateway.js';

const SOURCE = join(ROOT, 'src');

/** As the architecture page lists them. Each imports only from those before it. */
const ORDER = Array.from(
  readFileSync(join(ROOT, 'docs/architecture.md'), 'utf8').matchAll(/^\| `([a-z]+)\/` \|/gm),
  ([, folder]) => folder,
);

/** What each source file imports from src/, types and lazy imports included. */
const IMPORTS = new Map(
  readdirSync(SOURCE, { recursive: true, encoding: 'utf8' })
    .map((name) => name.replaceAll('\\', '/'))
    .filter((name) => /(?<!\.test)\.ts$/.test(name) && !name.includes('/generated/'))
    .map((name) => {
      const found = readFileSync(join(SOURCE, name), 'utf8').matchAll(/\b(?:from |import[ (])'(\.[^']*)\.js'/g);
      const files = Array.from(found, ([, path]) => posix.join(posix.dirname(name), `${path}.ts`));
      return [name, files.filter((file) => !file.startsWith('..'))];
    }),
);
const EDGES = [...IMPORTS].flatMap(([from, files]) => files.map((to) => ({ from, to })));

test('the architecture page lists every folder', () => {
  const folders = readdirSync(SOURCE, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  expect(ORDER.toSorted()).toEqual(folders.map(({ name }) => name).sort());
  expect(EDGES.length).toBeGreaterThan(IMPORTS.size);
});

test('a folder imports only from those above it', () => {
  const rank = (file) => (file === 'index.ts' ? ORDER.length : ORDER.indexOf(file.split('/')[0]));
  expect(EDGES.filter(({ from, to }) => rank(to) > rank(from))).toEqual([]);
});

test('no file imports itself by way of others', () => {
  const done = new Set();
  const cycles = [];
  const visit = (file, trail) => {
    if (trail.includes(file)) cycles.push([...trail.slice(trail.indexOf(file)), file].join(' > '));
    else if (!done.has(file)) {
      for (const next of IMPORTS.get(file) ?? []) visit(next, [...trail, file]);
      done.add(file);
    }
  };
  for (const file of IMPORTS.keys()) visit(file, []);
  expect(cycles).toEqual([]);
});

test("only the registry imports a protocol's folder", () => {
  const protocolOf = (file) => /^protocols\/(?!shared)([^/]+)\//.exec(file)?.[1];
  const strays = EDGES.filter(({ to }) => protocolOf(to))
    .filter(({ from, to }) => protocolOf(from) !== protocolOf(to))
    .filter(({ from, to }) => !(from === 'protocols/registry.ts' && to.endsWith('/index.ts')));
  expect(strays).toEqual([]);
});
