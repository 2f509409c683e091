import { isDatatype, isFloat } from '../core/datatype.js';
import { badRequest, quote } from '../core/errors.js';
import type { Payload } from '../core/inference.js';
import type { Json } from '../core/json.js';
import { JsonNumber } from '../core/json.js';
import type { Tensor } from '../core/tensor.js';
import { withShape } from '../core/tensor.js';
import { dig, listAt, objectAt, optional, shapeAt, stringAt } from './json/fields.js';
import { flat } from './json/from-tensor.js';
import { readTensor } from './json/read-tensor.js';
import type { Writable } from './json/write.js';
import { Writer } from './json/write.js';

// A line of a capture file. It is a stored format: every version that has been released has to stay readable.

const MARK = 'tensorgateCapture';
const VERSION = 1;
const NON_FINITE = ['NaN', 'Infinity', '-Infinity'];

export interface Captured extends Pick<Payload, 'inputs' | 'parameters' | 'table' | 'named' | 'freeForm'> {
  readonly id: string;
  /** When the caller had its answer, in ms since 1970. */
  readonly time: number;
  readonly model: string;
  readonly servedBy: string | undefined;
  /** That of the model which answered, if it is a local one. */
  readonly identity: string | undefined;
  readonly protocol: string;
  readonly status: number;
  readonly ms: number;
  readonly outputs: readonly Tensor[] | undefined;
}

export function writeCaptured(captured: Captured): Buffer {
  const {
    id,
    time,
    model,
    servedBy,
    identity,
    protocol,
    status,
    ms,
    inputs,
    outputs,
    parameters,
    table,
    named,
    freeForm,
  } = captured;
  const writer = new Writer('quoted');
  writer.value({
    [MARK]: VERSION,
    id,
    time: new Date(time).toISOString(),
    model,
    servedBy,
    identity,
    protocol,
    status,
    ms: Math.round(100 * ms) / 100,
    parameters,
    table,
    named,
    freeForm,
    inputs: inputs.map(entryOf),
    outputs: outputs?.map(entryOf),
  });
  writer.byte(0x0a);
  return writer.toBuffer();
}

function entryOf(tensor: Tensor): Writable {
  const { name, datatype, shape, mediaType, parameters } = tensor;
  // JSON cells stay text, so that a NaN in one comes back as it was.
  return { name, datatype, shape, mediaType, parameters, data: flat(tensor, { bytes: 'b64', rowsAsText: true }) };
}

export function isCaptured(line: Json | undefined): boolean {
  return dig(line, MARK) instanceof JsonNumber;
}

/** The request in a line. */
export function readCaptured(line: Json): Payload {
  const version = dig(line, MARK);
  if (!(version instanceof JsonNumber)) throw badRequest('this line is not a captured request');
  if (version.value > VERSION)
    throw new Error(`the capture has format ${version.text}, which needs a newer tensorgate`);
  const table = dig(line, 'table');
  return {
    inputs: listAt(dig(line, 'inputs'), '"inputs"').map(tensorOf),
    parameters: optional(objectAt, dig(line, 'parameters'), '"parameters"'),
    table: table === 'ordered' || table === 'keyed' ? table : undefined,
    named: dig(line, 'named') === true,
    freeForm: dig(line, 'freeForm') === true,
  };
}

function tensorOf(entry: Json): Tensor {
  const [name, datatype] = ['name', 'datatype'].map((key) => stringAt(dig(entry, key), quote(key))) as [string, string];
  if (!isDatatype(datatype)) throw badRequest(`${quote(datatype)} is no datatype`);
  const given = dig(entry, 'data') ?? null;
  const asNumber = (item: Json) =>
    typeof item === 'string' && NON_FINITE.includes(item) ? new JsonNumber(item) : item;
  const data = isFloat(datatype) && Array.isArray(given) ? given.map(asNumber) : given;
  return {
    ...withShape(readTensor(name, data, datatype), shapeAt(dig(entry, 'shape'), '"shape"')),
    mediaType: optional(stringAt, dig(entry, 'mediaType'), '"mediaType"'),
    parameters: optional(objectAt, dig(entry, 'parameters'), '"parameters"'),
  };
}
