import { isDatatype, isFloat } from '../core/datatype.js';
import { badRequest, quote } from '../core/errors.js';
import type { Payload } from '../core/inference.js';
import type { Json } from '../core/json.js';
import { JsonNumber } from '../core/json.js';
import { NO_BODY } from '../core/message.js';
import type { Tensor } from '../core/tensor.js';
import { withShape } from '../core/tensor.js';
import { CLOSE_LIST, CLOSE_OBJECT } from './json/ascii.js';
import { dig, listAt, objectAt, optional, shapeAt, stringAt } from './json/fields.js';
import { flat } from './json/from-tensor.js';
import { readTensor } from './json/read-tensor.js';
import type { Writable } from './json/write.js';
import { Writer, writeJson } from './json/write.js';
import { writeDouble } from './json/write-number.js';

// A line of a capture file. It is a stored format: every version that has been released has to stay readable.

const MARK = 'tensorgateCapture';
const VERSION = 1;
const OPENING = Buffer.from(`{"${MARK}":${VERSION},"id":`);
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

/**
 * Makes a writer of lines. It keeps the text of the fields that one call mostly has in common with the last. A line
 * has to be copied before any other JSON is written.
 */
export function captureWriter(): (captured: Captured) => Buffer {
  const [shared, inputHeads, outputHeads] = [new Kept(), [] as Kept[], [] as Kept[]];
  return (captured) => {
    const { id, time, model, servedBy, identity, protocol, status, ms, inputs, outputs } = captured;
    const { parameters, table, named, freeForm } = captured;
    const writer = new Writer('quoted');
    writer.raw(OPENING);
    writer.string(id);
    shared.write(
      writer,
      [time, model, servedBy, identity, protocol, status],
      () => `,${fields({ time: new Date(time).toISOString(), model, servedBy, identity, protocol, status })},"ms":`,
    );
    writeDouble(writer, Math.round(100 * ms) / 100);
    if ((parameters ?? table ?? named ?? freeForm) !== undefined)
      writer.raw(Buffer.from(`,${fields({ parameters, table, named, freeForm })}`));
    writeTensors(writer, 'inputs', inputs, inputHeads);
    if (outputs) writeTensors(writer, 'outputs', outputs, outputHeads);
    writer.byte(CLOSE_OBJECT);
    writer.byte(0x0a);
    return writer.toView();
  };
}

function writeTensors(writer: Writer, key: string, tensors: readonly Tensor[], heads: Kept[]): void {
  // Each head holds on to its call's parameters, so none may outlast the next call.
  if (heads.length > tensors.length) heads.length = tensors.length;
  if (tensors.length === 0) writer.ascii(`,"${key}":[`);
  for (let at = 0; at < tensors.length; at++) {
    const { name, datatype, shape, mediaType, parameters } = tensors[at]!;
    heads[at] ??= new Kept();
    heads[at]!.write(
      writer,
      [name, datatype, mediaType, parameters, shape.length, shape[0], shape[1], shape.length > 2 && shape.join()],
      () => `,${at === 0 ? `"${key}":[` : ''}{${fields({ name, datatype, shape, mediaType, parameters })},"data":`,
    );
    flat(tensors[at]!, DATA).writeTo(writer);
    writer.byte(CLOSE_OBJECT);
  }
  writer.byte(CLOSE_LIST);
}

/** An object's JSON without its braces. */
function fields(object: Writable): string {
  return writeJson(object, { nonFinite: 'quoted' }).toString().slice(1, -1);
}

/** Text that is made anew only when what it is made of has changed. */
class Kept {
  #from: readonly unknown[] = [];
  #text = NO_BODY;

  write(writer: Writer, from: readonly unknown[], make: () => string): void {
    if (from.some((each, at) => each !== this.#from[at])) {
      this.#text = Buffer.from(make());
      this.#from = from;
    }
    writer.raw(this.#text);
  }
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
