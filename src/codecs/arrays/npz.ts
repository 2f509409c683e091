import { zipSync } from 'fflate';
import { badRequest, quote } from '../../core/errors.js';
import type { Room } from '../../core/memory/budget.js';
import { bytesOf } from '../../core/raw.js';
import type { Tensor } from '../../core/tensor.js';
import { readNpy, writeNpy } from './npy.js';
import { listZip } from './zip.js';

/** Fixed, so that equal tensors give equal bytes. */
const MODIFIED = new Date(2000, 0);

export function isNpz(bytes: Buffer): boolean {
  return ['PK\x03\x04', 'PK\x05\x06'].includes(bytes.toString('latin1', 0, 4));
}

/** The arrays in archive order. Those that numpy numbered (`arr_0`) are unnamed. */
export function readNpz(bytes: Buffer, room: Room): Tensor[] {
  if (!isNpz(bytes)) throw badRequest('the body is not an npz, as it is no ZIP archive; write it with numpy.savez');
  const entries = listZip(bytes);
  room(entries.reduce((sum, entry) => sum + entry.size, 0));
  checkDistinct(entries.map((entry) => entry.name));

  return entries.map((entry) => {
    const name = entry.name.replace(/\.npy$/, '');
    const tensor = readNpy(entry.read(), name);

    return /^arr_\d+$/.test(name) ? { ...tensor, name: '' } : tensor;
  });
}

export function writeNpz(tensors: readonly Tensor[]): Buffer {
  const names = tensors.map(({ name }, index) => `${name || `arr_${index}`}.npy`);
  checkDistinct(names);
  // Stored, with the sizes in each local header, where Java's reader looks for them.
  const files = Object.fromEntries(tensors.map((tensor, index) => [names[index]!, writeNpy(tensor)]));
  return bytesOf(zipSync(files, { level: 0, mtime: MODIFIED }));
}

function checkDistinct(names: readonly string[]): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) throw badRequest(`an npz cannot have two entries named ${quote(name)}`);
    seen.add(name);
  }
}
