import { chooseMediaType } from '../../../codecs/accept.js';
import { writeNpy } from '../../../codecs/arrays/npy.js';
import { readCsv } from '../../../codecs/csv.js';
import { optional, stringAt } from '../../../codecs/json/fields.js';
import { typeRows } from '../../../codecs/json/type-rows.js';
import { attempt, badRequest, GatewayError, quoteAll } from '../../../core/errors.js';
import type { InferRequest, InferResponse, Payload } from '../../../core/inference.js';
import type { HttpMessage, HttpReply } from '../../../core/message.js';
import { stackIfExact } from '../../../core/table.js';
import { JSON_ROWS, type Tensor } from '../../../core/tensor.js';
import type { RoutedMessage } from '../../http.js';
import { jsonOf } from '../http/failure.js';
import { jsonMessage } from '../http/messages.js';
import { isOneRow, signatureOf } from './conventions.js';
import { opaqueOutput, writeDocument } from './documents.js';
import { addAxis, asAnswerTo, dropAxis, hasBatchAxis, itemOf, readItemReply } from './items.js';
import { isNamed, readRowsReply, refuseParameters, writeJsonForm } from './json-forms.js';
import { writeParts, writeRaw } from './uploads.js';

// What DJL and SageMaker have in common: Content-Type and Accept choose among several formats.

export const JSON_TYPE = 'application/json';
export const CSV = 'text/csv';
export const NPY = 'application/x-npy';

const CUSTOM_ATTRIBUTES = 'x-amzn-sagemaker-custom-attributes';
const ITEM_FORMS = ['raw', 'multipart', 'item', 'json'];

export function isItemForm(form: string | undefined): boolean {
  return ITEM_FORMS.includes(form!);
}

export function oneRowPerCall(request: InferRequest): boolean {
  return isItemForm(request.form) && hasBatchAxis(request);
}

export async function readArrays(inputs: readonly Tensor[], form: string, routed: RoutedMessage): Promise<Payload> {
  if (inputs.length === 0) throw badRequest(`the ${form} holds no arrays; send at least one`);
  // A lone array has whatever name its writer happened to give it.
  const lone = inputs.length === 1 && inputs[0]!.name !== '' && (await signatureOf(routed)).inputs.length === 1;
  const arrays = lone ? [{ ...inputs[0]!, name: '' }] : inputs;
  return (await isOneRow(arrays, routed))
    ? { inputs: arrays.map(addAxis), item: true, form }
    : { inputs: arrays, form };
}

/** Whether an unlabelled array file is to be opened. Any other model gets its bytes untouched. */
export async function takesNumbers(routed: RoutedMessage): Promise<boolean> {
  return (await signatureOf(routed)).inputs.some(({ datatype }) => datatype !== undefined && datatype !== 'BYTES');
}

/** Adds the headers that shape a handler's answer to the payload's `extras`. */
export async function withHandlerHeaders(payload: Payload, routed: RoutedMessage, accept: string): Promise<Payload> {
  const extras = new Map(payload.extras);
  // A model with a signature gives tensors, so callers that accept different types can share a call.
  if ((await signatureOf(routed)).inputs.length === 0) extras.set('accept', accept);
  const attributes = routed.message.headers[CUSTOM_ATTRIBUTES];
  if (attributes !== undefined) extras.set(CUSTOM_ATTRIBUTES, attributes);
  const byRow =
    accept === CSV || accept.includes('jsonl') ? 'always' : accept === JSON_TYPE ? payload.byRow : undefined;
  return { ...payload, byRow, extras: extras.size > 0 ? extras : undefined };
}

/** A request's message: `own` if its form is one of the protocol's own, else an upload or JSON. */
export function writeRequest(request: InferRequest, own: HttpMessage | undefined, accept: string): HttpMessage {
  refuseParameters(request);
  const { headers, body } = own ?? writeCommonForm(request);
  const kept = (name: string) => optional(stringAt, request.extras?.get(name), name);
  return {
    headers: { ...headers, accept: kept('accept') ?? accept, [CUSTOM_ATTRIBUTES]: kept(CUSTOM_ATTRIBUTES) },
    body,
  };
}

function writeCommonForm(request: InferRequest): HttpMessage {
  const { form, inputs, signature } = request;
  if (form === 'raw') return writeRaw(itemOf(request));
  if (form !== 'multipart') return jsonMessage(writeJsonForm(request));
  return writeParts(itemOf(request), isNamed(request) || inputs.length > 1 || signature.inputs.length === 0);
}

/** The inputs, for a form that drops their names. */
export function inOrder({ inputs, table, form }: InferRequest): readonly Tensor[] {
  if (table !== 'keyed' || inputs.length === 1) return inputs;
  throw badRequest(
    `the backend takes ${form}, which goes by position, and JSON keys have no order; ` +
      "list the model's inputs in the gateway's config, or send rows as lists",
  );
}

export function labelled(contentType: string, body: Buffer): HttpMessage {
  return { headers: { 'content-type': contentType }, body };
}

/** A reply: `decoded` if it is in one of the protocol's own formats, else JSON or a document. */
export function readReply(reply: HttpReply, request: InferRequest, decoded: InferResponse | undefined): InferResponse {
  if (!isItemForm(request.form)) return decoded ?? readRowsReply(jsonOf(reply)) ?? opaqueReply(reply);
  return { ...decoded, outputs: asAnswerTo(request, decoded?.outputs ?? [readItemReply(reply)]), form: 'bare' };
}

function opaqueReply(reply: HttpReply): InferResponse {
  return { outputs: [opaqueOutput(reply)], relay: reply };
}

/** Named columns are a table; unnamed ones are a matrix where they make one. */
export function readCsvReply(body: Buffer, header: boolean | 'detect'): InferResponse {
  const columns = readCsv(body, { header }).map((column) => ({ ...column, untyped: undefined }));
  if (columns[0]!.name !== '') return { outputs: columns, table: true };
  const matrix = columns.length === 1 ? columns[0] : stackIfExact(columns);
  return matrix ? { outputs: [matrix] } : { outputs: columns, table: true };
}

/** An answer that is one file, as that file, if the caller accepts it. */
export function documentReply({ outputs }: InferResponse, { headers }: HttpMessage): HttpReply | undefined {
  const { mediaType = JSON_ROWS, shape } = outputs[0] ?? {};
  if (outputs.length !== 1 || mediaType === JSON_ROWS || shape!.length > 0) return undefined;
  const document = attempt(() => chooseMediaType(headers.accept, [mediaType])) && writeDocument(outputs[0]!);
  return document ? { status: 200, ...document } : undefined;
}

/** The outputs as typed tensors with a batch axis, for a format that has a line per row. */
export function typedRows(response: InferResponse): InferResponse {
  const rowless = response.item || response.outputs.every(({ shape }) => shape.length === 0);
  return typeRows(rowless ? { ...response, outputs: response.outputs.map(addAxis) } : response);
}

/** The outputs as typed tensors of the shapes that the caller is owed. */
export function typedArrays(response: InferResponse): readonly Tensor[] {
  return response.item ? typedRows(response).outputs.map(dropAxis) : typeRows(response).outputs;
}

export function writeNpyReply(response: InferResponse): Buffer {
  const arrays = typedArrays(response);
  const array = arrays.length === 1 ? arrays[0] : response.table && !response.item && stackIfExact(arrays);
  if (array) return writeNpy(array);
  throw new GatewayError(
    'unsupported_media',
    `an npy file holds one array, but the model gave ${quoteAll(arrays.map(({ name }) => name))}; ` +
      "accept another type, or pick one with the model's defaultOutputs",
  );
}
