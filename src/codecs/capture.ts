import { isDatatype, isFloat } from '../core/datatype.js';
import { badRequest, quote } from '../core/errors.js';
import type { Payload } from '../core/inference.js';
import type { Json } from '../core/json.js';
import { JsonNumber } from '../core/json.js';
import type { Tensor } from '../core/tensor.js';
import { sameShape, withShape } from '../core/tensor.js';
import { CLOSE_LIST, CLOSE_OBJECT } from './json/ascii.js';
import { dig, listAt, objectAt, optional, shapeAt, stringAt } from './json/fields.js';
import { readTensor } from './json/read-tensor.js';
import type { Writable } from './json/write.js';
import { Writer } from './json/write.js';
import { writeElements } from './json/write-element.js';
import { writeDouble } from './json/write-number.js';

// A line of a capture file. It is a stored format: every version that has been released has to stay readable.

const MARK = 'tensorgateCapture';
const VERSION = 1;
const OPENING = Buffer.from(`{"${MARK}":${VERSION},"id":`);
const TIME_KEY = ',"time":"';
/** JSON cells stay text, so that a NaN in one comes back as it was. */
const DATA = { bytes: 'b64', rowsAsText: true } as const;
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

/** The text of the fields that one call mostly has in common with the last, beside their values. */
type Head<Source, Key extends keyof Source> = Pick<Source, Key> & { readonly text: Buffer };
type CallHead = Head<Captured, 'model' | 'servedBy' | 'identity' | 'protocol' | 'status'> & { time: number };
type TensorHead = Head<Tensor, 'name' | 'datatype' | 'shape' | 'mediaType'>;

/** Makes a writer of lines. A line has to be copied before any other JSON is written. */
export function captureWriter(): (captured: Captured) => Uint8Array {
  const inputHeads: TensorHead[] = [];
  const outputHeads: TensorHead[] = [];
  let head: CallHead | undefined;
  return (captured) => {
    const { id, time, ms, inputs, outputs, parameters, table, named, freeForm } = captured;
    if (!head || !isSameCall(head, captured)) head = callHead(captured);
    if (head.time !== time) head.text.write(new Date(time).toISOString(), TIME_KEY.length, 'latin1');
    head.time = time;
    const writer = new Writer('quoted');
    writer.raw(OPENING);
    writer.string(id);
    writer.raw(head.text);
    writeDouble(writer, Math.round(100 * ms) / 100);
    writeField(writer, ',"parameters":', parameters);
    writeField(writer, ',"table":', table);
    writeField(writer, ',"named":', named);
    writeField(writer, ',"freeForm":', freeForm);
    writeTensors(writer, 'inputs', inputs, inputHeads);
    if (outputs) writeTensors(writer, 'outputs', outputs, outputHeads);
    writer.byte(CLOSE_OBJECT);
    writer.byte(0x0a);
    return writer.toView();
  };
}

function writeField(writer: Writer, opening: string, value: Writable | undefined): void {
  if (value === undefined) return;
  writer.ascii(opening);
  writer.value(value);
}

function writeTensors(writer: Writer, key: string, tensors: readonly Tensor[], heads: TensorHead[]): void {
  // Names are as long as callers make them, so none may outlast the next call.
  if (heads.length > tensors.length) heads.length = tensors.length;
  if (tensors.length === 0) writer.ascii(`,"${key}":[`);
  for (let at = 0; at < tensors.length; at++) {
    const tensor = tensors[at]!;
    if (at === heads.length || !isSameTensor(heads[at]!, tensor))
      heads[at] = tensorHead(at === 0 ? `,"${key}":[` : ',', tensor);
    writer.raw(heads[at]!.text);
    writeElements(writer, tensor, 0, tensor.data.length, DATA);
    writer.byte(CLOSE_LIST);
    writeField(writer, ',"parameters":', tensor.parameters);
    writer.byte(CLOSE_OBJECT);
  }
  writer.byte(CLOSE_LIST);
}

function callHead({ time, model, servedBy, identity, protocol, status }: Captured): CallHead {
  const own = { model, servedBy, identity, protocol, status };
  return { time, text: Buffer.from(`${TIME_KEY}${new Date(time).toISOString()}",${fields(own)},"ms":`), ...own };
}

function isSameCall(head: CallHead, { model, servedBy, identity, protocol, status }: Captured): boolean {
  const isSameModel = head.model === model && head.servedBy === servedBy && head.identity === identity;
  return isSameModel && head.protocol === protocol && head.status === status;
}

function tensorHead(opening: string, { name, datatype, shape, mediaType }: Tensor): TensorHead {
  const own = { name, datatype, shape, mediaType };
  return { text: Buffer.from(`${opening}{${fields(own)},"data":[`), ...own };
}

function isSameTensor(head: TensorHead, { name, datatype, shape, mediaType }: Tensor): boolean {
  return (
    head.name === name && head.datatype === datatype && head.mediaType === mediaType && sameShape(head.shape, shape)
  );
}

/** An object's JSON without its braces. */
function fields(object: object): string {
  return JSON.stringify(object).slice(1, -1);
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

/** Whether a file is named as a capture names its own, and if `prefix` is given, as the one with that prefix does. */
export function isCaptureFile(name: string, prefix?: string): boolean {
  const end = name.search(/\d{8}T\d{9}Z-\w{8}\.jsonl$/);
  return end > 0 && (prefix === undefined || name.slice(0, end) === prefix);
}
