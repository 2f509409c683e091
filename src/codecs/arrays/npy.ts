import { isUtf8 } from 'node:buffer';
import { cast } from '../../core/cast.js';
import { bytesPerElement, type NumericDatatype } from '../../core/datatype.js';
import { badRequest, GatewayError, quote } from '../../core/errors.js';
import { OBJECT_BYTES, spend } from '../../core/memory/meter.js';
import { bytesOf } from '../../core/raw.js';
import { gather } from '../../core/rows.js';
import { BINARY, checkShape, elementCount, formatShape, isBytes, positionOf, type Tensor } from '../../core/tensor.js';
import { checkNoNulls, numericTensor } from './elements.js';

const MAGIC = Buffer.from('\x93NUMPY', 'latin1');
/** numpy's own limit. */
const MAX_HEADER_BYTES = 10_000;
const MAX_EMPTY_STRINGS = 100_000;
/** One long string widens every element, so a small tensor could become a huge file. */
const MAX_PADDED_BYTES = 256 * 2 ** 20;

const DATATYPE_OF: Readonly<Record<string, NumericDatatype>> = {
  b1: 'BOOL',
  u1: 'UINT8',
  u2: 'UINT16',
  u4: 'UINT32',
  u8: 'UINT64',
  i1: 'INT8',
  i2: 'INT16',
  i4: 'INT32',
  i8: 'INT64',
  f2: 'FP16',
  f4: 'FP32',
  f8: 'FP64',
};

interface Header {
  readonly descr: string;
  readonly fortran: boolean;
  readonly shape: readonly number[];
  readonly data: Buffer;
}

export function isNpy(bytes: Buffer): boolean {
  return MAGIC.equals(bytes.subarray(0, MAGIC.length));
}

export function readNpy(bytes: Buffer, name = ''): Tensor {
  const label = name === '' ? 'the npy array' : `the npy array ${quote(name)}`;
  const header = readHeader(bytes, label);
  checkShape(name, header.shape);
  const tensor = readElements(header, name, label);
  return header.fortran && header.shape.length > 1 ? fromColumnMajor(tensor) : tensor;
}

function readHeader(bytes: Buffer, label: string): Header {
  if (!isNpy(bytes)) throw badRequest(`${label} does not start with \\x93NUMPY; write it with numpy.save`);
  const start = bytes[6] === 1 ? 10 : 12;
  if (bytes.length < start) throw badRequest(`${label} is cut short in its header`);
  if (bytes[6]! < 1 || bytes[6]! > 3) throw badRequest(`${label} has format version ${bytes[6]}; use 1, 2 or 3`);
  const length = bytes.readUIntLE(8, start - 8);
  if (length > MAX_HEADER_BYTES) throw badRequest(`${label} has a header of more than ${MAX_HEADER_BYTES} bytes`);
  if (start + length > bytes.length) throw badRequest(`${label} is cut short in its header`);

  const text = bytes.toString('latin1', start, start + length);
  if (/['"]descr['"]\s*:\s*\[/.test(text)) {
    throw badRequest(`${label} is a record array; send a plain array, or one array per field in an npz`);
  }
  const descr = /['"]descr['"]\s*:\s*['"]([^'"]*)['"]/.exec(text)?.[1];
  const order = /['"]fortran_order['"]\s*:\s*(True|False)/.exec(text)?.[1];
  // Python 2 wrote sizes as `3L`.
  const sizes = /['"]shape['"]\s*:\s*\(\s*((?:\d+L?\s*,\s*)*(?:\d+L?\s*)?)\)/.exec(text)?.[1];
  if (descr === undefined || order === undefined || sizes === undefined) {
    throw badRequest(`${label} has a damaged header; it needs descr, fortran_order and shape`);
  }
  const shape = sizes.match(/\d+/g)?.map(Number) ?? [];
  return { descr, fortran: order === 'True', shape, data: bytes.subarray(start + length) };
}

function readElements({ descr, shape, data }: Header, name: string, label: string): Tensor {
  const bigEndian = descr.startsWith('>');
  const code = descr.replace(/^[<>|=]/, '');
  if (code.startsWith('O')) {
    throw badRequest(
      `${label} holds pickled Python objects, which could run code when read; convert it with astype(float) or astype(str)`,
    );
  }
  const datatype = Object.hasOwn(DATATYPE_OF, code) ? DATATYPE_OF[code] : undefined;
  if (!datatype && !/^[SU]\d{1,9}$/.test(code)) {
    throw badRequest(`${label} has dtype ${quote(descr)}; send booleans, integers, floats of up to 64 bits or strings`);
  }
  const count = elementCount(shape);
  const width = datatype ? bytesPerElement(datatype) : Number(code.slice(1)) * (code[0] === 'U' ? 4 : 1);
  if (data.length !== count * width) {
    throw badRequest(
      `${label} is ${data.length < count * width ? 'cut short' : 'too long'}: shape ${formatShape(shape)} of ${descr} ` +
        `needs ${count * width} bytes, but it has ${data.length}`,
    );
  }
  if (datatype) return numericTensor(name, datatype, shape, data, bigEndian);

  // Strings of no width take no bytes, so their number is bounded by nothing else.
  if (width === 0 && count > MAX_EMPTY_STRINGS)
    throw new GatewayError('too_large', `${label} has ${count} strings of no width`);
  spend(count * OBJECT_BYTES);
  const strings = Array.from({ length: count }, (_, index) => {
    const padded = data.subarray(index * width, (index + 1) * width);
    if (code[0] === 'S') return padded.subarray(0, padded.findLastIndex((byte) => byte !== 0) + 1);
    const text = fromUtf32(padded, bigEndian);
    if (!text) throw badRequest(`${label} has invalid Unicode in string ${index}`);
    return text;
  });
  return { name, datatype: 'BYTES', shape, data: strings };
}

function fromUtf32(padded: Buffer, bigEndian: boolean): Buffer | undefined {
  const end = padded.findLastIndex((byte) => byte !== 0) + 1;
  let text = '';
  for (let at = 0; at < end; at += 4) {
    const point = bigEndian ? padded.readUInt32BE(at) : padded.readUInt32LE(at);
    if (point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff)) return undefined;
    text += String.fromCodePoint(point);
  }
  return Buffer.from(text);
}

function fromColumnMajor(tensor: Tensor): Tensor {
  const sizes = tensor.shape.filter((size) => size !== 1);
  return gather(tensor, tensor.shape, (index) => {
    let source = 0;
    for (let axis = sizes.length - 1, rest = index; axis >= 0; axis--) {
      source = source * sizes[axis]! + (rest % sizes[axis]!);
      rest = Math.floor(rest / sizes[axis]!);
    }
    return source;
  });
}

/** Version 1, spaced exactly as numpy spaces it, which DJL's reader relies on. numpy has no BF16, so that is widened. */
export function writeNpy(tensor: Tensor): Buffer {
  checkNoNulls(tensor, 'npy');
  const { descr, data } = writeElements(tensor.datatype === 'BF16' ? cast(tensor, 'FP32') : tensor);
  const shape = tensor.shape.length === 1 ? `${tensor.shape[0]},` : tensor.shape.join(', ');
  const dict = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${shape}), }`;
  const header = Buffer.alloc(Math.ceil((dict.length + 11) / 64) * 64, ' ');
  header.set([...MAGIC, 1, 0]);
  header.writeUInt16LE(header.length - 10, 8);
  header.write(dict, 10);
  header.write('\n', header.length - 1);
  return Buffer.concat([header, data]);
}

function writeElements(tensor: Tensor): { descr: string; data: Buffer } {
  const { name, shape, datatype, data } = tensor;
  if (!isBytes(data)) {
    const code = Object.keys(DATATYPE_OF).find((key) => DATATYPE_OF[key] === datatype);
    return { descr: `${data.BYTES_PER_ELEMENT === 1 ? '|' : '<'}${code}`, data: bytesOf(data) };
  }
  const lossy = data.findIndex((element) => element.at(-1) === 0);
  if (lossy >= 0) {
    throw badRequest(`${positionOf(name, shape, lossy)} ends in a NUL byte, which npy would drop; use another format`);
  }
  const isText = tensor.mediaType !== BINARY && data.every((element) => isUtf8(element));
  const elements = isText ? data.map(toUtf32) : data;
  const width = elements.reduce((most, element) => Math.max(most, element.length), isText ? 4 : 1);
  if (width * elements.length > MAX_PADDED_BYTES) {
    throw new GatewayError('too_large', 'npy pads every string to the longest, which is too large here; use JSON');
  }
  spend(width * elements.length);
  const padded = Buffer.alloc(width * elements.length);
  for (const [index, element] of elements.entries()) padded.set(element, index * width);
  return { descr: isText ? `<U${width / 4}` : `|S${width}`, data: padded };
}

function toUtf32(utf8: Buffer): Buffer {
  return bytesOf(Uint32Array.from(utf8.toString(), (char) => char.codePointAt(0)!));
}
