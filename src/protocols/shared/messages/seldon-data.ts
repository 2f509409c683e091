import { integerAt, listAt, objectAt, optional, shapeAt, stringAt } from '../../../codecs/json/fields.js';
import { flat } from '../../../codecs/json/from-tensor.js';
import { decodeBase64, inferTensor, readTensor } from '../../../codecs/json/to-tensor.js';
import type { Writable } from '../../../codecs/json/write.js';
import { cast } from '../../../core/cast.js';
import { badRequest, unreadable } from '../../../core/errors.js';
import { isList, type Json, JsonNumber, type JsonObject } from '../../../core/json.js';
import type { Room } from '../../../core/memory/budget.js';
import { rawOf } from '../../../core/raw.js';
import { splitColumns } from '../../../core/table.js';
import { JSON_ROWS, type Tensor, withShape } from '../../../core/tensor.js';
import { readTensorProto, type TfType, tfTypeOf } from './tensor-proto.js';

// The `data` field of a SeldonMessage, which alibi-detect's endpoint takes too.

export type DataForm = 'tensor' | 'ndarray' | 'tftensor';

export function readData(data: JsonObject, room: Room): { form: DataForm; tensor: Tensor } {
  if (data.has('tensor')) return { form: 'tensor', tensor: readFlat(objectAt(data.get('tensor'), 'data.tensor')) };
  if (data.has('ndarray')) {
    const rows = data.get('ndarray');
    if (!isList(rows)) throw badRequest('data.ndarray must be a list');
    return { form: 'ndarray', tensor: inferTensor('', rows) };
  }
  if (data.has('tftensor')) {
    return { form: 'tftensor', tensor: readTfTensor(objectAt(data.get('tftensor'), 'data.tftensor'), room) };
  }
  throw badRequest('data needs one of "tensor", "ndarray" and "tftensor"');
}

/** A matrix's columns under their names. Seldon does not check names, so they may be numbers or label something else. */
export function namedColumns(tensor: Tensor, names: readonly Json[]): Tensor[] | undefined {
  if (names.length === 0 || tensor.shape.length > 2 || !names.every((name) => typeof name === 'string'))
    return undefined;
  const columns = splitColumns(tensor);
  if (columns?.length !== names.length || new Set(names).size < names.length) return undefined;
  return columns.map((column, at) => ({ ...column, name: names[at]! }));
}

function readFlat(tensor: JsonObject): Tensor {
  const shape = shapeAt(tensor.get('shape'), 'data.tensor.shape');
  const list = tensor.get('values');
  if (!isList(list)) throw badRequest('data.tensor.values must be a flat list of numbers');
  let values = inferTensor('', list);
  if (Array.isArray(list) && values.mediaType === JSON_ROWS && list.some((value) => typeof value === 'boolean')) {
    throw unreadable('data.tensor.values mixes booleans and numbers; send numbers');
  }
  // The field is declared as doubles, so values that share no exact type are read as that, or refused.
  if (values.mediaType === JSON_ROWS) values = { ...cast(values, 'FP64'), untyped: values.untyped };
  const shaped = withShape(values, shape);
  return {
    ...shaped,
    untyped: {
      as: (datatype, name) => withShape(readTensor(name, list, datatype), shape),
      columns() {
        const items = listAt(list, 'data.tensor.values');
        const width = shaped.shape[1]!;
        return splitColumns({ ...shaped, untyped: undefined })?.map((column, at) =>
          inferTensor(
            '',
            Array.from(column.data as ArrayLike<unknown>, (_, row) => items[row * width + at]!),
          ),
        );
      },
    },
  };
}

/** Protobuf JSON lets a field be spelled in snake case or in camel case. */
function field(object: JsonObject, name: string): Json | undefined {
  return object.get(name) ?? object.get(camelCase(name));
}

function camelCase(name: string): string {
  return name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** Protobuf JSON quotes 64-bit integers and non-finite floats. */
function unquote(json: Json): Json {
  const numeric = typeof json === 'string' && /^(NaN|-?Infinity|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?)$/.test(json);
  return numeric ? new JsonNumber(json) : json;
}

function readTfTensor(proto: JsonObject, room: Room): Tensor {
  const where = 'data.tftensor';
  const dims = optional(objectAt, field(proto, 'tensor_shape'), `${where}.tensorShape`)?.get('dim');
  const shape = (optional(listAt, dims, `${where}.tensorShape.dim`) ?? []).map(
    (dim) => optional(integerAt, unquote(objectAt(dim, `each dim of ${where}`).get('size') ?? null), 'dim.size') ?? 0,
  );
  const dtype = proto.get('dtype') ?? 'DT_FLOAT';
  const content = optional(stringAt, field(proto, 'tensor_content'), `${where}.tensorContent`);
  const values = (type: TfType): Tensor => {
    const name = `${where}.${camelCase(type.field)}`;
    const stray = [...proto.keys()].find((key) => /(_v|V)al$/.test(key) && camelCase(key) !== camelCase(type.field));
    if (stray) throw badRequest(`${where} is ${type.name}, whose values go in ${camelCase(type.field)}, not ${stray}`);
    const list = field(proto, type.field) ?? [];
    if (type.carrier !== 'BYTES') return readTensor(name, Array.isArray(list) ? list.map(unquote) : list, type.carrier);
    const data = listAt(list, name).map((text) => decodeBase64(stringAt(text, `each entry of ${name}`), name));
    return { name, datatype: 'BYTES', shape: [data.length], data };
  };
  return readTensorProto(
    '',
    {
      dtype: dtype instanceof JsonNumber ? dtype.value : stringAt(dtype, `${where}.dtype`),
      shape,
      content: content === undefined ? undefined : decodeBase64(content, `${where}.tensorContent`),
      values,
    },
    room,
  );
}

export function writeTfTensor(tensor: Tensor): Writable {
  const head = {
    dtype: tfTypeOf(tensor.datatype).name,
    tensorShape: { dim: tensor.shape.map((size) => ({ size: String(size) })) },
  };
  return tensor.datatype === 'BYTES'
    ? { ...head, stringVal: flat(tensor, { bytes: 'always-base64' }) }
    : { ...head, tensorContent: rawOf(tensor).toString('base64') };
}
