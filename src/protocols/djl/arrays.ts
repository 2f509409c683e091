import { isNdlist, type NdlistSpelling, readNdlist } from '../../codecs/arrays/ndlist.js';
import { isNpy, readNpy } from '../../codecs/arrays/npy.js';
import { isNpz, readNpz } from '../../codecs/arrays/npz.js';
import type { Room } from '../../core/memory/budget.js';
import type { Tensor } from '../../core/tensor.js';

export const NPZ = 'tensor/npz';
export const NDLIST = 'tensor/ndlist';

export type ArrayFormat = 'npz' | 'npy' | 'ndlist';

/** DJL goes by a body's first bytes, whatever its label. */
export function sniffArrays(body: Buffer): ArrayFormat | undefined {
  if (isNpz(body)) return 'npz';
  if (isNpy(body)) return 'npy';
  return isNdlist(body) ? 'ndlist' : undefined;
}

export function readArrayFile(format: ArrayFormat, body: Buffer, room: Room): Tensor[] {
  if (format === 'npz') return readNpz(body, room);
  return format === 'npy' ? [readNpy(body)] : readNdlist(body);
}

/** Python's first array has no name and calls its storage `default`. Anything else is taken for Java's. */
export function spellingOf(body: Buffer): NdlistSpelling {
  return isNdlist(body) && body.toString('latin1', 14, 24) === '\0\0\x07default' ? 'python' : 'java';
}
