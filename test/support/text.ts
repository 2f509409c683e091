import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { ROOT, startGateway } from './gateway.js';

export const FOLDERS = join(ROOT, 'test/fixtures/text');

/** What sentence-transformers and transformers answer with the tiny models. */
export const EXPECTED = JSON.parse(readFileSync(join(FOLDERS, 'expected.json'), 'utf8'));

/** A model for each of the tiny folders, by the folder's name. */
export function foldersConfig(names, model = {}) {
  const each = (settings) => Object.fromEntries(names.map((name) => [name, settings(name)]));
  return {
    backends: each((name) => ({ type: 'onnx', path: join(FOLDERS, name) })),
    models: each((name) => ({ backend: name, ...model })),
  };
}

export function startFolders(names, model = {}, rest = {}) {
  return startGateway({ ...foldersConfig(names, model), ...rest });
}

/** A folder that is removed when the test ends. */
export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), 'tensorgate-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** A copy of a tiny folder. Each change is a function of a JSON file's content, or null to remove the file. */
export function changedFolder(name, changes) {
  const dir = scratch();
  cpSync(join(FOLDERS, name), dir, { recursive: true });
  for (const [file, change] of Object.entries(changes)) {
    const path = join(dir, file);
    if (change === null) rmSync(path, { recursive: true });
    else writeFileSync(path, JSON.stringify(change(JSON.parse(readFileSync(path, 'utf8')))));
  }
  return dir;
}

export function expectClose(actual, wanted, tolerance = 1e-5) {
  const [ours, theirs] = [actual, wanted].map((values) => [values].flat(Infinity));
  expect(ours).toHaveLength(theirs.length);
  expect(ours.reduce((most, value, at) => Math.max(most, Math.abs(value - theirs[at])), 0)).toBeLessThanOrEqual(
    tolerance,
  );
}

export function unit(vector) {
  return vector.map((value) => value / Math.hypot(...vector));
}
