import { crc32, inflateRawSync } from 'node:zlib';
import { nest, shapeOf } from './columns.js';

// Raw tensors, npy and npz, from their specifications.

const TYPES = {
  FP32: { array: Float32Array, descr: '<f4' },
  FP64: { array: Float64Array, descr: '<f8' },
  INT32: { array: Int32Array, descr: '<i4' },
  INT64: { array: BigInt64Array, descr: '<i8' },
  UINT64: { array: BigUint64Array, descr: '<u8' },
  BOOL: { array: Uint8Array, descr: '|b1' },
};

function uint(value, size) {
  const bytes = Buffer.alloc(size);
  bytes.writeUIntLE(value, 0, size);
  return bytes;
}

export function toRaw(datatype, flat) {
  if (datatype === 'BYTES') {
    return Buffer.concat(flat.flatMap((cell) => [uint(Buffer.byteLength(cell), 4), Buffer.from(cell)]));
  }
  const convert = /INT64/.test(datatype) ? BigInt : (cell) => Number(cell ?? Number.NaN);
  return Buffer.from(TYPES[datatype].array.from(flat, convert).buffer);
}

export function fromRaw(datatype, bytes) {
  if (datatype === 'BYTES') {
    const cells = [];
    for (let at = 0; at < bytes.length; at += 4 + cells.at(-1).length) {
      cells.push(Buffer.from(bytes.subarray(at + 4, at + 4 + bytes.readUInt32LE(at))));
    }
    return cells;
  }
  const convert = datatype === 'BOOL' ? Boolean : /INT/.test(datatype) ? BigInt : Number;
  return Array.from(new TYPES[datatype].array(Uint8Array.from(bytes).buffer), (cell) => convert(cell));
}

function toNpy(datatype, rows) {
  const header = `{'descr': '${TYPES[datatype].descr}', 'fortran_order': False, 'shape': (${shapeOf(rows).join(', ')},), }`;
  const start = Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header.padEnd(117)}\n`, 'latin1');
  return Buffer.concat([start, toRaw(datatype, rows.flat(Infinity))]);
}

function fromNpy(bytes) {
  const end = 10 + bytes.readUInt16LE(8);
  const header = bytes.toString('latin1', 10, end);
  const datatype = Object.keys(TYPES).find((name) => header.includes(`'${TYPES[name].descr}'`));
  if (!datatype) throw new Error(`no numbers in ${header}`);
  return nest(fromRaw(datatype, bytes.subarray(end)), /\((.*)\)/.exec(header)[1].match(/\d+/g) ?? []);
}

/** `arrays` has a `{ name, datatype, rows }` for each entry. */
export function toNpz(arrays) {
  const files = [];
  const directory = [];
  const hex = (text) => Buffer.from(text, 'hex');
  for (const { name, datatype, rows } of arrays) {
    const [path, data] = [Buffer.from(`${name}.npy`), toNpy(datatype, rows)];
    const size = uint(data.length, 4);
    const common = [hex('14000000000000002100'), uint(crc32(data), 4), size, size, uint(path.length, 4)];
    directory.push(hex('504b01021400'), ...common, Buffer.alloc(10), uint(Buffer.concat(files).length, 4), path);
    files.push(hex('504b0304'), ...common, path, data);
  }
  const [body, index, count] = [Buffer.concat(files), Buffer.concat(directory), uint(arrays.length, 2)];
  const end = [hex('504b050600000000'), count, count, uint(index.length, 4), uint(body.length, 4), uint(0, 2)];
  return Buffer.concat([body, index, ...end]);
}

/** It reads the local headers in sequence, as DJL's Java reader does. */
export function fromNpz(bytes) {
  const columns = {};
  for (let at = 0; bytes.readUInt32LE(at) === 0x04034b50; ) {
    const nameEnd = at + 30 + bytes.readUInt16LE(at + 26);
    const start = nameEnd + bytes.readUInt16LE(at + 28);
    const data = bytes.subarray(start, start + bytes.readUInt32LE(at + 18));
    const name = bytes.toString('utf8', at + 30, nameEnd - '.npy'.length);
    columns[name] = fromNpy(bytes.readUInt16LE(at + 8) === 8 ? inflateRawSync(data) : data);
    at = start + data.length;
  }
  return columns;
}
