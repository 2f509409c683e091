import { isUtf8 } from 'node:buffer';
import { integerAt, listAt, objectAt, optional, shapeAt, stringAt, without } from '../../../codecs/json/fields.js';
import { parseJson } from '../../../codecs/json/read.js';
import { readTensor } from '../../../codecs/json/to-tensor.js';
import { DATATYPES, isDatatype } from '../../../core/datatype.js';
import { badRequest, GatewayError, quote } from '../../../core/errors.js';
import { isList, type Json, type JsonObject } from '../../../core/json.js';
import type { HttpMessage } from '../../../core/message.js';
import { tensorFromRaw } from '../../../core/raw.js';
import { JSON_ROWS, type Tensor, withShape } from '../../../core/tensor.js';

// Reads the tensors of a V2 body, for V2 itself and for alibi-detect's endpoint.

export const JSON_LENGTH_HEADER = 'inference-header-content-length';

export interface V2Body {
  readonly json: JsonObject;
  /** The bytes of the binary tensors, in order. */
  readonly binary: Buffer;
}

export function splitBody({ headers, body }: HttpMessage): V2Body {
  const header = headers[JSON_LENGTH_HEADER];
  const length = header === undefined ? body.length : Number(header);
  if (header !== undefined && !(/^\d+$/.test(header) && length <= body.length)) {
    throw badRequest(`Inference-Header-Content-Length must be the length of the JSON, from 0 to ${body.length}`);
  }
  if (length === body.length) return { json: objectAt(parseJson(body), 'the body'), binary: body.subarray(length) };
  return { json: objectAt(parseJson(body.subarray(0, length)), 'the body'), binary: body.subarray(length) };
}

export function readTensors({ json, binary }: V2Body, key: 'inputs' | 'outputs'): Tensor[] {
  let at = 0;
  const take = (size: number, where: string): Buffer => {
    if (size < 0 || at + size > binary.length) {
      throw badRequest(`${where} has a binary_data_size of ${size}, but ${binary.length - at} bytes are left for it`);
    }
    at += size;
    return binary.subarray(at - size, at);
  };
  const tensors = listAt(json.get(key), `"${key}"`).map((entry, index) => readEntry(entry, `${key}[${index}]`, take));
  if (at < binary.length) throw badRequest(`${binary.length - at} bytes follow the last binary tensor`);
  return tensors;
}

function readEntry(json: Json, where: string, take: (size: number, where: string) => Buffer): Tensor {
  const entry = objectAt(json, where);
  const name = stringAt(entry.get('name'), `${where}.name`);
  const datatype = stringAt(entry.get('datatype'), `${where}.datatype`);
  if (!isDatatype(datatype)) {
    throw badRequest(`${where}.datatype is ${quote(datatype)}; use one of ${DATATYPES.join(', ')}`);
  }
  const shape = shapeAt(entry.get('shape'), `${where}.shape`);
  const parameters = optional(objectAt, entry.get('parameters'), `${where}.parameters`);
  refuseSharedMemory(parameters, where);
  const size = optional(integerAt, parameters?.get('binary_data_size'), `${where}.parameters.binary_data_size`);
  const data = entry.get('data') ?? undefined;
  if ((size === undefined) === (data === undefined)) {
    throw badRequest(`${where} needs exactly one of "data" and "parameters.binary_data_size"`);
  }
  const tensor =
    data === undefined
      ? tensorFromRaw(name, datatype, shape, take(size!, where))
      : withShape(readTensor(name, isList(data) ? data : [data], datatype), shape);
  return withParameters(tensor, without(parameters, 'binary_data_size'));
}

/** Attaches tensor-level parameters, and takes note of MLServer's mark for JSON cells. */
export function withParameters(tensor: Tensor, parameters: JsonObject | undefined): Tensor {
  if (!parameters?.size) return tensor;
  if (tensor.datatype !== 'BYTES' || parameters.get('content_type') !== 'pd_json') return { ...tensor, parameters };
  for (const cell of tensor.data as readonly Buffer[]) {
    // Cells are spliced into other JSON, so each has to be one whole value.
    if (!isUtf8(cell) || cell.length === 0 || cell[0] === 0xef) return { ...tensor, parameters };
    parseJson(cell);
  }
  return { ...tensor, parameters, mediaType: JSON_ROWS };
}

export function refuseSharedMemory(parameters: JsonObject | undefined, where: string): void {
  if (parameters?.has('shared_memory_region')) {
    const message = `${where} refers to shared memory, which cannot cross a proxy; send the data itself`;
    throw new GatewayError('bad_request', message, { final: true });
  }
}
