import { jsonText } from '../../codecs/json/write.js';
import { rpcOf } from '../../codecs/protobuf/codec.js';
import type { ModelInferRequest__Output } from '../../codecs/protobuf/generated/inference/ModelInferRequest.js';
import type { ModelInferResponse__Output } from '../../codecs/protobuf/generated/inference/ModelInferResponse.js';
import type { Decoded, Encodable, MethodOf, ServiceTypes } from '../../codecs/protobuf/messages.js';
import { cast } from '../../core/cast.js';
import type { NumericData } from '../../core/datatype.js';
import { allocate, DATATYPES, type Datatype, isDatatype, RANGE } from '../../core/datatype.js';
import { badRequest, quote } from '../../core/errors.js';
import { type Json, JsonNumber, type JsonObject } from '../../core/json.js';
import { rawOf, tensorFromRaw } from '../../core/raw.js';
import { labelOf, MAX_RANK, type Tensor, withShape } from '../../core/tensor.js';
import { refuseSharedMemory, withParameters } from '../shared/v2/tensors.js';

// The tensors and parameters of proto/inference.proto, which requests and replies share.

export function rpc<Method extends MethodOf<ServiceTypes[typeof SERVICE]>>(method: Method) {
  return rpcOf(SERVICE, method);
}

const SERVICE = 'inference.GRPCInferenceService';

export type InferMessage = Decoded<ModelInferRequest__Output>;
export type InferReply = Decoded<ModelInferResponse__Output>;
export type Parameters = InferMessage['parameters'];
type Parameter = Parameters[string];
type TensorMessage = InferMessage['inputs'][number];
type Contents = NonNullable<TensorMessage['contents']>;

/** The typed field of each datatype that has one, and that field's own element type. */
const CONTENTS: Readonly<Partial<Record<Datatype, readonly [field: keyof Contents, carrier: Datatype]>>> = {
  BOOL: ['bool_contents', 'BOOL'],
  INT8: ['int_contents', 'INT32'],
  INT16: ['int_contents', 'INT32'],
  INT32: ['int_contents', 'INT32'],
  INT64: ['int64_contents', 'INT64'],
  UINT8: ['uint_contents', 'UINT32'],
  UINT16: ['uint_contents', 'UINT32'],
  UINT32: ['uint_contents', 'UINT32'],
  UINT64: ['uint64_contents', 'UINT64'],
  FP32: ['fp32_contents', 'FP32'],
  FP64: ['fp64_contents', 'FP64'],
  BYTES: ['bytes_contents', 'BYTES'],
};

export function toDims(shape: readonly number[]): BigInt64Array {
  return BigInt64Array.from(shape, BigInt);
}

export function fromDims(name: string, dims: NumericData): number[] {
  if (dims.length > MAX_RANK) throw badRequest(`${labelOf(name)} has ${dims.length} dimensions; at most ${MAX_RANK}`);
  return Array.from<number | bigint, number>(dims, Number);
}

/** `raw` has an entry for each tensor without typed values. Only MLServer's clients mix the two kinds. */
export function readTensors(messages: readonly TensorMessage[], raw: readonly Buffer[]): Tensor[] {
  const untyped = raw.length === 0 ? [] : messages.filter((message) => !hasValues(message));
  if (raw.length !== untyped.length) {
    throw badRequest(
      `there are ${raw.length} raw contents for ${untyped.length} tensors without "contents"; give each tensor one of the two`,
    );
  }
  const rawBytes = new Map(untyped.map((message, at) => [message, raw[at]]));
  return messages.map((message) => readTensor(message, rawBytes.get(message)));
}

function hasValues(message: TensorMessage): boolean {
  return filledFields(message).length > 0;
}

function filledFields({ contents }: TensorMessage): string[] {
  return contents ? Object.entries(contents).flatMap(([field, values]) => (values.length > 0 ? field : [])) : [];
}

function readTensor(message: TensorMessage, raw: Buffer | undefined): Tensor {
  const { name, datatype } = message;
  if (!isDatatype(datatype)) {
    throw badRequest(`${labelOf(name)} has the datatype ${quote(datatype)}; use one of ${DATATYPES.join(', ')}`);
  }
  const shape = fromDims(name, message.shape);
  const parameters = readParameters(message.parameters);
  refuseSharedMemory(parameters, labelOf(name));
  const tensor = raw ? tensorFromRaw(name, datatype, shape, raw) : readTyped(message, datatype, shape);
  return withParameters(tensor, parameters);
}

function readTyped(message: TensorMessage, datatype: Datatype, shape: readonly number[]): Tensor {
  const { name, contents } = message;
  const [field, carrier] = CONTENTS[datatype] ?? [];
  if (!field || !carrier) throw badRequest(`${labelOf(name)} is ${datatype}, which can only be sent as raw contents`);
  const stray = filledFields(message).find((other) => other !== field);
  if (stray) throw badRequest(`${labelOf(name)} is ${datatype}, so its values belong in ${field}, not ${stray}`);
  const data = contents?.[field] ?? (carrier === 'BYTES' ? [] : allocate(carrier, 0));
  return cast(withShape({ name, datatype: carrier, shape, data }, shape), datatype);
}

/** Raw contents are all or nothing, so one tensor without a typed field makes them all raw. */
export function writeTensors(
  tensors: readonly Tensor[],
  wantsRaw: boolean,
  write: (parameters: JsonObject | undefined) => Parameters,
): { messages: Encodable<TensorMessage>[]; raw: Buffer[] } {
  const isRaw = wantsRaw || tensors.some(({ datatype }) => !CONTENTS[datatype]);
  const messages = tensors.map(({ name, datatype, shape, parameters, data }) => ({
    name,
    datatype,
    shape: toDims(shape),
    parameters: write(parameters),
    contents: isRaw ? undefined : { [CONTENTS[datatype]![0]]: data },
  }));
  return { messages, raw: isRaw ? tensors.map(rawOf) : [] };
}

/** A parameter with no value is what MLServer makes of a kind that it lacks. */
export function readParameters(parameters: Parameters): JsonObject | undefined {
  const entries = Object.entries(parameters).flatMap(([key, parameter]) => {
    const value = readParameter(parameter);
    return value === undefined ? [] : [[key, value] as const];
  });
  return entries.length > 0 ? new Map(entries) : undefined;
}

function readParameter(parameter: Parameter): Json | undefined {
  const { bool_param, string_param, int64_param, uint64_param, double_param: double } = parameter;
  const number = int64_param ?? uint64_param ?? (double === undefined ? undefined : floatText(double));
  return number === undefined ? (bool_param ?? string_param) : new JsonNumber(number);
}

/** Spelled so that it stays a float. */
function floatText(value: number): string {
  return Object.is(value, -0) ? '-0.0' : String(value).replace(/^-?\d+$/, '$&.0');
}

/** A null is the same as no value. `other` deals with a value that no kind of parameter holds. */
export function writeParameters(
  parameters: JsonObject | undefined,
  other: (key: string, value: Json) => Parameter = (_, value) => ({ string_param: jsonText(value) }),
): Parameters {
  const entries = [...(parameters ?? [])].filter(([, value]) => value !== null);
  return Object.fromEntries(entries.map(([key, value]) => [key, writeParameter(value) ?? other(key, value)]));
}

function writeParameter(value: Json): Parameter | undefined {
  if (typeof value === 'boolean') return { bool_param: value };
  if (typeof value === 'string') return { string_param: value };
  if (!(value instanceof JsonNumber)) return undefined;
  if (!value.isInteger) return { double_param: value.value };
  const integer = value.text.length > 20 ? undefined : BigInt(value.text);
  if (integer === undefined || integer < RANGE.INT64[0] || integer > RANGE.UINT64[1]) return undefined;
  return integer > RANGE.INT64[1] ? { uint64_param: value.text } : { int64_param: value.text };
}
