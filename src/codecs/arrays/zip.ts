import { constants, crc32, inflateRawSync } from 'node:zlib';
import { badRequest, GatewayError, quote } from '../../core/errors.js';
import { checkArrayCount } from './elements.js';

// fflate's reader gives no checksums, and goes on inflating past an entry's declared size. So the directory is
// walked here, and zlib, which stops at a limit, inflates.

export interface ZipEntry {
  readonly name: string;
  /** What it inflates to. `read` holds the entry to this. */
  readonly size: number;
  read(): Buffer;
}

const END = Buffer.from('PK\x05\x06');
const END_64_LOCATOR = 0x07064b50;
const DIRECTORY_ENTRY = 0x02014b50;
const IN_ZIP64_FIELD = 0xffffffff;
const STORED = 0;
const DEFLATED = 8;

function damaged(): GatewayError {
  return badRequest('the npz is cut short or damaged: its ZIP directory cannot be read');
}

function slice(bytes: Buffer, at: number, length: number): Buffer {
  if (at < 0 || at + length > bytes.length) throw damaged();
  return bytes.subarray(at, at + length);
}

/** The entries of the central directory, which alone has true sizes in numpy's and Java's archives. */
export function listZip(zip: Buffer): ZipEntry[] {
  let { at, count } = findDirectory(zip);
  checkArrayCount(count);
  const entries: ZipEntry[] = [];
  // Entries that overlap would have the same bytes read many times over.
  let unclaimed = zip.length;
  while (count-- > 0) {
    const record = slice(zip, at, 46);
    if (record.readUInt32LE(0) !== DIRECTORY_ENTRY) throw damaged();
    const name = slice(zip, at + 46, record.readUInt16LE(28));
    const extra = slice(zip, at + 46 + name.length, record.readUInt16LE(30));
    at += 46 + name.length + extra.length + record.readUInt16LE(32);

    const { size, packedSize, offset } = readSizes(record, extra);
    const local = slice(zip, offset, 30);
    unclaimed -= packedSize;
    if (unclaimed < 0 || !name.equals(slice(zip, offset + 30, local.readUInt16LE(26)))) throw damaged();
    const packed = slice(zip, offset + 30 + name.length + local.readUInt16LE(28), packedSize);
    entries.push({ name: name.toString(), size, read: () => unpack(name.toString(), record, packed, size) });
  }
  if (slice(zip, at, 4).readUInt32LE() === DIRECTORY_ENTRY) throw damaged();
  return entries;
}

function findDirectory(zip: Buffer): { at: number; count: number } {
  const endAt = zip.lastIndexOf(END, -22);
  const end = slice(zip, endAt, 22);
  if (endAt < 20 || zip.readUInt32LE(endAt - 20) !== END_64_LOCATOR) {
    return { at: end.readUInt32LE(16), count: end.readUInt16LE(10) };
  }
  const end64 = slice(zip, uint64(zip, endAt - 12), 56);
  return { at: uint64(end64, 48), count: uint64(end64, 32) };
}

function uint64(bytes: Buffer, at: number): number {
  return Number(slice(bytes, at, 8).readBigUInt64LE());
}

function readSizes(record: Buffer, extra: Buffer): { size: number; packedSize: number; offset: number } {
  let at = 0;
  while (at + 4 <= extra.length && extra.readUInt16LE(at) !== 1) at += 4 + extra.readUInt16LE(at + 2);
  // The ZIP64 field holds, in this order, only the values that are marked as being in it.
  let taken = 0;
  const value = (field: number) => {
    const short = record.readUInt32LE(field);
    return short === IN_ZIP64_FIELD ? uint64(extra, at + 4 + 8 * taken++) : short;
  };
  return { size: value(24), packedSize: value(20), offset: value(42) };
}

function unpack(name: string, record: Buffer, packed: Buffer, size: number): Buffer {
  const label = `the npz entry ${quote(name)}`;
  const method = record.readUInt16LE(10);
  if (record.readUInt16LE(8) & 1) throw badRequest(`${label} is encrypted; write it with numpy.savez`);
  if (method !== STORED && method !== DEFLATED) {
    throw badRequest(`${label} uses ZIP compression method ${method}; write it with numpy.savez_compressed`);
  }
  const bytes = method === STORED ? packed : inflate(label, packed, size);
  if (bytes.length !== size || crc32(bytes) !== record.readUInt32LE(16)) {
    throw badRequest(`${label} is damaged: it does not match its size and checksum`);
  }
  return bytes;
}

function inflate(label: string, packed: Buffer, size: number): Buffer {
  try {
    // In one piece, which needs no joining.
    return inflateRawSync(packed, { maxOutputLength: Math.max(size, 1), chunkSize: size + constants.Z_MIN_CHUNK });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') {
      throw new GatewayError('too_large', `${label} inflates to more than the ${size} bytes that it declares`);
    }
    throw badRequest(`${label} is damaged: it cannot be inflated`);
  }
}
