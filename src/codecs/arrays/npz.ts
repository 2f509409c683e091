import { zipSync } from 'fflate';
import { badRequest, GatewayError, quote } from '../../core/errors.js';
import { bytesOf } from '../../core/raw.js';
import type { Tensor } from '../../core/tensor.js';
import { checkStringCount } from './elements.js';
import { readNpy, writeNpy } from './npy.js';
import { listZip } from './zip.js';

/** Fixed, so that equal tensors give equal bytes. */
const MODIFIED = new Date(2000, 0);

export function isNpz(bytes: Buffer): boolean {
  return ['PK\x03\x04', 'PK\x05\x06'].includes(bytes.toString('latin1', 0, 4));
}

/** The arrays in archive order. Those that numpy numbered (`arr_0`) are unnamed. */
export function readNpz(bytes: Buffer, maxBytes: number): Tensor[] {
  if (!isNpz(bytes)) throw badRequest('the body is not an npz, as it is no ZIP archive; write it with numpy.savez');
  const entries = listZip(bytes);
  const size = entries.reduce((sum, entry) => sum + entry.size, 0);
  if (size > maxBytes) {
    throw new GatewayError('too_large', `the npz inflates to ${size} bytes; the limit is ${maxBytes}`);
  }
  checkDistinct(entries.map((entry) => entry.name));
  let strings = 0;
  return entries.map((entry) => {
    const name = entry.name.replace(/\.npy$/, '');
    const tensor = readNpy(entry.read(), name);
    if (tensor.datatype === 'BYTES') strings += tensor.data.length;
    checkStringCount(strings);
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
