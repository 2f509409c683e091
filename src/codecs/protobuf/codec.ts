import { fileURLToPath } from 'node:url';
import protobuf from 'protobufjs';
import { allocate, type NumericDatatype } from '../../core/datatype.js';
import { badRequest, GatewayError, messageOf } from '../../core/errors.js';
import { PACKED, type Piece, RunReader, RunWriter, unpack } from './packed.js';

// Messages as plain objects, under the field names of the .proto files. An enum is its name, a 64-bit integer is
// its decimal text, a map is a record, and repeated numbers are a typed array. When read, a message or a member of
// a oneof that was not sent is undefined, and any other field has its default.

export const PROTO_FILES: readonly string[] = ['inference.proto', 'tensorflow_serving.proto'].map((name) =>
  fileURLToPath(new URL(`../../../proto/${name}`, import.meta.url)),
);

const root = new protobuf.Root().loadSync([...PROTO_FILES], { keepCase: true }).resolveAll();

type Fields = Record<string, unknown>;

export interface MessageCodec {
  encode(message: object): Buffer;
  /** Throws a 400 for bytes that are no such message. Bytes fields are views of the input. */
  decode<Message>(bytes: Buffer): Message;
}

export interface Rpc {
  /** Such as `/inference.GRPCInferenceService/ModelInfer`. */
  readonly path: string;
  readonly service: string;
  readonly request: MessageCodec;
  readonly response: MessageCodec;
}

export function rpcOf(service: string, method: string): Rpc {
  const { resolvedRequestType, resolvedResponseType } = root.lookupService(service).methods[method]!;
  return {
    path: `/${service}/${method}`,
    service,
    request: codecFor(resolvedRequestType!),
    response: codecFor(resolvedResponseType!),
  };
}

export function codecOf(typeName: string): MessageCodec {
  return codecFor(root.lookupType(typeName));
}

function codecFor(type: protobuf.Type): MessageCodec {
  return {
    encode: (message) => type.encode(toWire(type, message as Fields), new RunWriter()).finish() as Buffer,
    decode<Message>(bytes: Buffer) {
      try {
        return fromWire(type, type.decode(new RunReader(bytes)) as unknown as Fields) as Message;
      } catch (error) {
        if (error instanceof GatewayError) throw error;
        throw badRequest(`the message is not a valid ${type.name}: ${messageOf(error)}`);
      }
    },
  };
}

const EMPTY = new Map(Object.values(PACKED).map((datatype) => [datatype, allocate(datatype as NumericDatatype, 0)]));

function fromWire(type: protobuf.Type, message: Fields): Fields {
  const plain: Fields = {};
  for (const field of type.fieldsArray) {
    const value = message[field.name];
    const packed = field.repeated && PACKED[field.type];
    if (packed) plain[field.name] = (value as Piece[]).length ? unpack(packed, value as Piece[]) : EMPTY.get(packed);
    else if (field.partOf && message[field.partOf.name] !== field.name) continue;
    else if (value !== null) plain[field.name] = eachValue(field, value, readValue);
  }
  return plain;
}

function readValue({ resolvedType, long, bytes }: protobuf.Field, value: unknown): unknown {
  if (resolvedType instanceof protobuf.Type) return fromWire(resolvedType, value as Fields);
  if (resolvedType) return resolvedType.valuesById[value as number] ?? String(value);
  if (bytes && !Buffer.isBuffer(value)) return Buffer.alloc(0);
  return long ? String(value) : value;
}

function toWire(type: protobuf.Type, message: Fields): Fields {
  const wire: Fields = {};
  for (const field of type.fieldsArray) {
    const value = message[field.name];
    if (value !== undefined) wire[field.name] = field.resolvedType ? eachValue(field, value, writeValue) : value;
  }
  return wire;
}

function writeValue({ resolvedType }: protobuf.Field, value: unknown): unknown {
  if (resolvedType instanceof protobuf.Type) return toWire(resolvedType, value as Fields);
  return resolvedType!.values[value as string];
}

function eachValue(field: protobuf.Field, value: unknown, convert: typeof readValue): unknown {
  if (field.repeated) return (value as unknown[]).map((item) => convert(field, item));
  if (!field.map) return convert(field, value);
  return Object.fromEntries(Object.entries(value as Fields).map(([key, item]) => [key, convert(field, item)]));
}
