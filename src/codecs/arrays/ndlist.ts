import { isUtf8 } from 'node:buffer';
import { bytesPerElement, type Datatype } from '../../core/datatype.js';
import { badRequest, quote } from '../../core/errors.js';
import { OBJECT_BYTES, spend } from '../../core/memory/meter.js';
import { bytesOf } from '../../core/raw.js';
import {
  checkShape,
  elementCount,
  formatShape,
  isBytes,
  labelOf,
  MAX_RANK,
  positionOf,
  type Tensor,
} from '../../core/tensor.js';
import { checkArrayCount, checkNoNulls, numericTensor } from './elements.js';

/** DJL's two engines differ in a few words, and each rejects the other's name for booleans. */
export type NdlistSpelling = 'java' | 'python';

const DTYPE_OF: Readonly<Record<Datatype, string>> = {
  BOOL: 'BOOLEAN',
  UINT8: 'UINT8',
  UINT16: 'UINT16',
  UINT32: 'UINT32',
  UINT64: 'UINT64',
  INT8: 'INT8',
  INT16: 'INT16',
  INT32: 'INT32',
  INT64: 'INT64',
  FP16: 'FLOAT16',
  BF16: 'BFLOAT16',
  FP32: 'FLOAT32',
  FP64: 'FLOAT64',
  BYTES: 'STRING',
};
const DATATYPE_OF = new Map(Object.entries(DTYPE_OF).map(([datatype, dtype]) => [dtype, datatype as Datatype]));
DATATYPE_OF.set('BOOL', 'BOOL');

const MAGIC = Buffer.from('\0\x04NDAR');
const MAX_TEXT_BYTES = 0xffff;

/** Walks the big-endian framing, and never past the end. */
class Cursor {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get remaining(): number {
    return this.#bytes.length - this.#at;
  }

  take(length: number): Buffer {
    if (length > this.remaining) {
      throw badRequest(
        `the ndlist is cut short: it needs ${length} bytes at offset ${this.#at}, but has ${this.remaining}`,
      );
    }
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  uint(width: 1 | 2 | 4): number {
    return this.take(width).readUIntBE(0, width);
  }

  /** As UTF-8. */
  text(): Buffer {
    const text = fromJavaUtf8(this.take(this.uint(2)));
    if (!text) throw badRequest(`the ndlist has an invalid string before offset ${this.#at}`);
    return text;
  }
}

export function isNdlist(bytes: Buffer): boolean {
  return MAGIC.equals(bytes.subarray(4, 4 + MAGIC.length));
}

export function readNdlist(bytes: Buffer): Tensor[] {
  if (bytes.length >= 4 + MAGIC.length && !isNdlist(bytes)) {
    throw badRequest('the body is not an ndlist, as it lacks the NDAR mark; check the Content-Type');
  }
  const cursor = new Cursor(bytes);
  const count = cursor.uint(4);
  checkArrayCount(count);
  const tensors = Array.from({ length: count }, (_, index) => readArray(cursor, `array ${index} of the ndlist`));
  if (cursor.remaining > 0) throw badRequest(`the ndlist has ${cursor.remaining} bytes after its ${count} arrays`);
  return tensors;
}

function readArray(cursor: Cursor, label: string): Tensor {
  if (!MAGIC.equals(cursor.take(MAGIC.length))) throw badRequest(`${label} lacks the NDAR mark`);
  const version = cursor.uint(4);
  if (version < 1 || version > 3) throw badRequest(`${label} has version ${version}; use 1, 2 or 3`);
  const name = version > 1 && cursor.uint(1) === 1 ? cursor.text().toString() : '';
  cursor.text(); // The sparse format. The data is dense whatever it says.
  const dtype = cursor.text().toString();
  const datatype = DATATYPE_OF.get(dtype);
  if (!datatype) throw badRequest(`${label} has dtype ${quote(dtype)}; send booleans, integers, floats or strings`);

  const rank = cursor.uint(4);
  if (rank > MAX_RANK) throw badRequest(`${label} has ${rank} dimensions; at most ${MAX_RANK}`);
  const shape = Array.from({ length: rank }, () => Number(cursor.take(8).readBigInt64BE()));
  checkShape(name, shape);
  cursor.take(cursor.uint(4) * 2); // A layout letter per dimension.

  const count = elementCount(shape);
  const misfit = (has: string) => badRequest(`${label} is ${dtype} of shape ${formatShape(shape)}, but has ${has}`);
  if (datatype === 'BYTES') {
    const declared = cursor.uint(4);
    if (declared !== count) throw misfit(`${declared} strings`);
    if (2 * count > cursor.remaining) throw misfit('too few bytes');
    spend(count * OBJECT_BYTES);
    return { name, datatype, shape, data: Array.from({ length: count }, () => cursor.text()) };
  }
  const order = version > 2 ? String.fromCharCode(cursor.uint(1)) : '<';
  if (!'<>|'.includes(order)) throw badRequest(`${label} has byte order ${quote(order)}; use < or >`);
  const length = cursor.uint(4);
  if (length !== count * bytesPerElement(datatype)) throw misfit(`${length} bytes`);
  return numericTensor(name, datatype, shape, cursor.take(length), order === '>');
}

/** Version 3. Python's spelling has no names, as its engine has none. */
export function writeNdlist(tensors: readonly Tensor[], spelling: NdlistSpelling): Buffer {
  return Buffer.concat([uint32(tensors.length), ...tensors.flatMap((tensor) => writeArray(tensor, spelling))]);
}

function writeArray(tensor: Tensor, spelling: NdlistSpelling): Buffer[] {
  const { name, datatype, shape, data } = tensor;
  checkNoNulls(tensor, 'ndlist');
  const java = spelling === 'java';
  const word = (text: string) => writeText(Buffer.from(text), () => `the name ${labelOf(name)}`);
  const head = [
    MAGIC,
    uint32(3),
    ...(java && name !== '' ? [Buffer.of(1), word(name)] : [Buffer.of(0)]),
    word(java ? 'DENSE' : 'default'),
    word(datatype === 'BOOL' && !java ? 'BOOL' : DTYPE_OF[datatype]),
    uint32(shape.length),
    bytesOf(BigInt64Array.from(shape, BigInt)).swap64(),
    uint32(shape.length),
    Buffer.from('\0?'.repeat(shape.length)),
  ];
  if (!isBytes(data)) return [...head, Buffer.from('<'), uint32(data.byteLength), bytesOf(data)];
  if (!java) throw badRequest(`${labelOf(name)} holds strings, which a Python ndlist cannot carry; use JSON or npz`);
  const strings = data.map((element, index) => writeText(element, () => positionOf(name, shape, index)));
  return [...head, uint32(data.length), ...strings];
}

function uint32(value: number): Buffer {
  return bytesOf(Uint32Array.of(value)).swap32();
}

function writeText(utf8: Buffer, label: () => string): Buffer {
  const text = utf8.length <= MAX_TEXT_BYTES && isUtf8(utf8) ? toJavaUtf8(utf8) : undefined;
  if (!text || text.length > MAX_TEXT_BYTES) {
    throw badRequest(`${label()} is not UTF-8 text of at most ${MAX_TEXT_BYTES} bytes, as ndlist needs; use JSON`);
  }
  return Buffer.concat([uint32(text.length).subarray(2), text]);
}

// Java's modified UTF-8 spells NUL as C0 80, and a character above U+FFFF as two surrogates of three bytes each.

function toJavaUtf8(utf8: Buffer): Buffer {
  const spelled = utf8.toString('latin1').replace(/\0|[\xf0-\xf4].../gs, (found) => {
    if (found === '\0') return '\xc0\x80';
    const pair = Buffer.from(found, 'latin1').toString();
    const units = [pair.charCodeAt(0), pair.charCodeAt(1)];
    return String.fromCharCode(...units.flatMap((unit) => [0xed, 0x80 | ((unit >> 6) & 0x3f), 0x80 | (unit & 0x3f)]));
  });
  return Buffer.from(spelled, 'latin1');
}

function fromJavaUtf8(bytes: Buffer): Buffer | undefined {
  if (isUtf8(bytes)) return bytes;
  const surrogates = /\xc0\x80|\xed[\xa0-\xaf][\x80-\xbf]\xed[\xb0-\xbf][\x80-\xbf]/g;
  const spelled = bytes.toString('latin1').replace(surrogates, (found) => {
    if (found.length === 2) return '\0';
    const unit = (at: number) => 0xd000 | ((found.charCodeAt(at) & 0x3f) << 6) | (found.charCodeAt(at + 1) & 0x3f);
    return Buffer.from(String.fromCharCode(unit(1), unit(4))).toString('latin1');
  });
  const utf8 = Buffer.from(spelled, 'latin1');
  return isUtf8(utf8) ? utf8 : undefined;
}
