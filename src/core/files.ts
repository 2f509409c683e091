import { existsSync, readFileSync } from 'node:fs';

// The small files that a config names, such as labels. The thread for large requests builds the same models later,
// and must see what the main thread saw, whatever has become of the files since.

const contents = new Map<string, Uint8Array>();
let isPinned = false;

export function readNamedFile(path: string): Uint8Array {
  if (!isPinned) contents.set(path, readFileSync(path));
  return contents.get(path)!;
}

export function readNamedFileIfAny(path: string): Uint8Array | undefined {
  if (isPinned ? contents.has(path) : existsSync(path)) return readNamedFile(path);
  contents.delete(path);
  return undefined;
}

export type FileSnapshot = readonly (readonly [path: string, bytes: Uint8Array])[];

export function filesRead(): FileSnapshot {
  return [...contents];
}

/** From now on this thread reads these, and not the disk. */
export function pinFiles(snapshot: FileSnapshot): void {
  isPinned = true;
  contents.clear();
  for (const [path, bytes] of snapshot) contents.set(path, bytes);
}
