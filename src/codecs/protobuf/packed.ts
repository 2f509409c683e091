import protobuf from 'protobufjs';
import { allocate, bytesPerElement, type NumericData, type NumericDatatype } from '../../core/datatype.js';
import type { Room } from '../../core/memory/budget.js';
import { OBJECT_BYTES } from '../../core/memory/meter.js';
import { bytesOf, numericFromBytes } from '../../core/raw.js';

// Repeated numbers as typed arrays. Left to itself, protobufjs would make a JavaScript value of each.

/** How a repeated field of each protobuf type is stored. */
export const PACKED: Readonly<Record<string, NumericDatatype | undefined>> = {
  bool: 'BOOL',
  int32: 'INT32',
  uint32: 'UINT32',
  int64: 'INT64',
  uint64: 'UINT64',
  float: 'FP32',
  double: 'FP64',
};

/** Two bytes on the wire can stand for several objects, so a message's size does not bound its cost. */
const FIELD_BYTES = 2 * OBJECT_BYTES;
const FIELDS_AT_ONCE = 1024;

/** A piece of a repeated field: a packed run, still encoded, or one value that was sent by itself. */
export type Piece = Buffer | number | boolean | protobuf.Long;

/** Leaves packed runs as they are, for `unpack`. */
export class RunReader extends protobuf.BufferReader {
  #fields = 0;

  constructor(
    bytes: Buffer,
    private readonly room: Room,
  ) {
    super(bytes);
  }

  override tag(): number {
    if (++this.#fields % FIELDS_AT_ONCE === 0) this.room(FIELDS_AT_ONCE * FIELD_BYTES);
    return super.tag();
  }

  #keep<Value>(pieces: Value[] = []): Value[] {
    pieces.push(this.bytes() as Value);
    return pieces;
  }

  override bools = this.#keep;
  override int32s = this.#keep;
  override uint32s = this.#keep;
  override int64s = this.#keep;
  override uint64s = this.#keep;
  override floats = this.#keep;
  override doubles = this.#keep;
}

/** Takes typed arrays for repeated fields. Packed floats are just their storage's bytes. */
export class RunWriter extends protobuf.BufferWriter {
  override floats(values: unknown): protobuf.Writer {
    return this.bytes(bytesOf(values as NumericData));
  }

  override doubles(values: unknown): protobuf.Writer {
    return this.floats(values);
  }

  override uint64s(values: unknown): protobuf.Writer {
    const words = numericFromBytes('UINT32', bytesOf(values as NumericData)) as Uint32Array;
    this.fork();
    for (let at = 0; at < words.length; at += 2) this.uint64({ low: words[at]!, high: words[at + 1]!, unsigned: true });
    return this.ldelim();
  }

  override int64s(values: unknown): protobuf.Writer {
    return this.uint64s(values);
  }
}

export function unpack(datatype: NumericDatatype, pieces: readonly Piece[], room: Room): NumericData {
  const runs = pieces.map((piece) =>
    Buffer.isBuffer(piece) ? readRun(datatype, piece, room) : single(datatype, piece),
  );
  return runs.length === 1 ? runs[0]! : numericFromBytes(datatype, Buffer.concat(runs.map(bytesOf)));
}

function single(datatype: NumericDatatype, value: Exclude<Piece, Buffer>): NumericData {
  const data = allocate(datatype, 1);
  data[0] = typeof value === 'object' ? BigInt(String(value)) : Number(value);
  return data;
}

function readRun(datatype: NumericDatatype, run: Buffer, room: Room): NumericData {
  if (datatype === 'FP32' || datatype === 'FP64') {
    if (run.length % bytesPerElement(datatype) !== 0) throw new RangeError('a list of floats is cut short');
    return numericFromBytes(datatype, run);
  }
  let count = 0;
  for (let at = 0; at < run.length; at++) if (run[at]! < 0x80) count++;
  // Reading a varint takes as long as a wider value would.
  room(16 * count);
  const data = allocate(datatype, count);
  const reader = new protobuf.BufferReader(run);
  if (bytesPerElement(datatype) === 8) {
    const words = new Int32Array(data.buffer);
    for (let at = 0; at < words.length; at += 2)
      ({ low: words[at], high: words[at + 1] } = reader.int64() as protobuf.Long);
  } else {
    for (let at = 0; at < count; at++) data[at] = datatype === 'BOOL' ? Number(reader.bool()) : reader.int32();
  }
  if (reader.pos !== run.length) throw new RangeError('a list of integers is cut short');
  return data;
}
