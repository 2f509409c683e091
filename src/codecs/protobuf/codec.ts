import { fileURLToPath } from 'node:url';
import protobuf from 'protobufjs';
import { allocate, type NumericDatatype } from '../../core/datatype.js';
import { badRequest, GatewayError, messageOf } from '../../core/errors.js';
import type { Room } from '../../core/memory/budget.js';
import { TooHeavy } from '../../core/memory/budget.js';
import { spend } from '../../core/memory/meter.js';
import type { Encodable, Messages, MethodOf, RequestOf, ResponseOf, ServiceTypes } from './messages.js';
import { PACKED, type Piece, RunReader, RunWriter, unpack } from './packed.js';

export const PROTO_FILES: readonly string[] = ['inference.proto', 'tensorflow_serving.proto'].map((name) =>
  fileURLToPath(new URL(`../../../proto/${name}`, import.meta.url)),
);

const root = new protobuf.Root().loadSync([...PROTO_FILES], { keepCase: true }).resolveAll();

const LENGTH_DELIMITED = 2;

type Fields = Record<string, unknown>;

export interface MessageCodec<Message> {
  encode(message: Encodable<Message>): Buffer;
  /** The same in parts, of which the items of its own lists of bytes are some, uncopied. */
  encodeParts(message: Encodable<Message>): Buffer[];
  /** Throws a 400 for bytes that are no such message. Bytes fields are views of the input. */
  decode(bytes: Buffer, room?: Room): Message;
}

export interface Rpc<Request = object, Response = object> {
  /** Such as `/inference.GRPCInferenceService/ModelInfer`. */
  readonly path: string;
  readonly service: string;
  readonly request: MessageCodec<Request>;
  readonly response: MessageCodec<Response>;
}

export function rpcOf<Service extends keyof ServiceTypes, Method extends MethodOf<ServiceTypes[Service]>>(
  service: Service,
  method: Method,
): Rpc<RequestOf<ServiceTypes[Service][Method]>, ResponseOf<ServiceTypes[Service][Method]>> {
  const { resolvedRequestType, resolvedResponseType } = root.lookupService(service).methods[method]!;
  return {
    path: `/${service}/${method}`,
    service,
    request: codecFor(resolvedRequestType!),
    response: codecFor(resolvedResponseType!),
  };
}

export function codecOf<Name extends keyof Messages>(typeName: Name): MessageCodec<Messages[Name]> {
  return codecFor(root.lookupType(typeName));
}

function codecFor<Message>(type: protobuf.Type): MessageCodec<Message> {
  const blobs = type.fieldsArray.filter((field) => field.repeated && field.type === 'bytes');
  const finish = (wire: Fields) => type.encode(wire, new RunWriter()).finish() as Buffer;
  return {
    encode: (message) => finish(toWire(type, message as Fields)),
    encodeParts(message) {
      const wire = toWire(type, message as Fields);
      // Fields may come in any order, so these go last.
      const tail = blobs.flatMap(({ name, id }) => {
        const items = (wire[name] ?? []) as Buffer[];
        wire[name] = undefined;
        return items.flatMap((item) => [
          new RunWriter()
            .uint32((id << 3) | LENGTH_DELIMITED)
            .uint32(item.length)
            .finish() as Buffer,
          item,
        ]);
      });
      return [finish(wire), ...tail];
    },
    decode(bytes, room = spend) {
      try {
        return fromWire(type, type.decode(new RunReader(bytes, room)) as unknown as Fields, room) as Message;
      } catch (error) {
        if (error instanceof GatewayError || error instanceof TooHeavy) throw error;
        throw badRequest(`the message is not a valid ${type.name}: ${messageOf(error)}`);
      }
    },
  };
}

const EMPTY = new Map(Object.values(PACKED).map((datatype) => [datatype, allocate(datatype as NumericDatatype, 0)]));

function fromWire(type: protobuf.Type, message: Fields, room: Room): Fields {
  const read = (field: protobuf.Field, value: unknown) => readValue(field, value, room);
  const plain: Fields = {};
  for (const field of type.fieldsArray) {
    const value = message[field.name];
    const packed = field.repeated && PACKED[field.type];
    if (packed)
      plain[field.name] = (value as Piece[]).length ? unpack(packed, value as Piece[], room) : EMPTY.get(packed);
    else if (field.partOf && message[field.partOf.name] !== field.name) continue;
    else if (value !== null) plain[field.name] = eachValue(field, value, read);
  }
  return plain;
}

function readValue({ resolvedType, long, bytes }: protobuf.Field, value: unknown, room: Room): unknown {
  if (resolvedType instanceof protobuf.Type) return fromWire(resolvedType, value as Fields, room);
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

function eachValue(field: protobuf.Field, value: unknown, convert: typeof writeValue): unknown {
  if (field.repeated) return (value as unknown[]).map((item) => convert(field, item));
  if (!field.map) return convert(field, value);
  return Object.fromEntries(Object.entries(value as Fields).map(([key, item]) => [key, convert(field, item)]));
}
