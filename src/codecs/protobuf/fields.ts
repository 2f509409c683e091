import protobuf from 'protobufjs/minimal.js';

const LENGTH_DELIMITED = 2;

/** One field of a message, kept as bytes, so that an edit leaves all that it does not understand as it was. */
export interface Field {
  readonly number: number;
  /** Tag and value. */
  readonly encoded: Uint8Array;
  /** The content of a string, a message or a packed list. */
  readonly content?: Uint8Array;
}

export function fieldsOf(message: Uint8Array): Field[] {
  return fieldsAmong(message, undefined);
}

/** Only those with these numbers. A list that is not packed has a field per value, each far larger than its bytes. */
export function fieldsAmong(message: Uint8Array, numbers: readonly number[] | undefined): Field[] {
  const reader = protobuf.Reader.create(message);
  const fields: Field[] = [];
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    if (numbers && !numbers.includes(tag >>> 3)) {
      reader.skipType(tag & 7);
      continue;
    }
    let content: Uint8Array | undefined;
    if ((tag & 7) === LENGTH_DELIMITED) content = reader.bytes();
    else reader.skipType(tag & 7);
    fields.push({ number: tag >>> 3, encoded: message.subarray(start, reader.pos), content });
  }
  return fields;
}

export function contentsOf(fields: readonly Field[], number: number): Uint8Array[] {
  return fields.flatMap((field) => (field.number === number && field.content ? [field.content] : []));
}

export function textsOf(fields: readonly Field[], number: number): string[] {
  return contentsOf(fields, number).map((content) => Buffer.from(content).toString());
}

/** The message at the end of a path of field numbers, if all of it is there. */
export function descend(fields: readonly Field[], ...path: number[]): readonly Field[] | undefined {
  if (path.length === 0) return fields;
  const [content] = contentsOf(fields, path[0]!);
  return content && descend(fieldsOf(content), ...path.slice(1));
}

/** A string, or a message made of encoded fields. */
export function encode(number: number, ...parts: readonly (Uint8Array | string)[]): Uint8Array {
  return encodeAll(
    number,
    parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)),
  );
}

export function encodeAll(number: number, parts: readonly Uint8Array[]): Uint8Array {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const head = protobuf.Writer.create()
    .uint32((number << 3) | LENGTH_DELIMITED)
    .uint32(length);
  return Buffer.concat([head.finish(), ...parts]);
}

export function encodeInteger(number: number, value: number): Uint8Array {
  return protobuf.Writer.create()
    .uint32(number << 3)
    .uint32(value)
    .finish();
}

/** The values of an integer field, packed or not. */
export function integersOf(fields: readonly Field[], number: number): bigint[] {
  const values: bigint[] = [];
  for (const { content, encoded } of fields.filter((field) => field.number === number)) {
    const reader = protobuf.Reader.create(content ?? encoded);
    if (!content) reader.uint32();
    while (reader.pos < reader.len) values.push(BigInt(String(reader.int64())));
  }
  return values;
}
