import { isUtf8 } from 'node:buffer';
import { isForm, type Part, readForm, writeMultipart } from '../../../codecs/form.js';
import { nested } from '../../../codecs/json/from-tensor.js';
import { writeJson } from '../../../codecs/json/write.js';
import { badRequest } from '../../../core/errors.js';
import type { Payload } from '../../../core/inference.js';
import { type HttpMessage, mediaTypeOf } from '../../../core/message.js';
import { BINARY, formatShape, isBytes, JSON_ROWS, labelOf, type Tensor } from '../../../core/tensor.js';
import { requireUniqueNames } from '../v2/model.js';
import { readDocument, writeDocument } from './documents.js';

// Files and form fields, as one item.

const URL_ENCODED = 'application/x-www-form-urlencoded';
const TEXT = 'text/plain';

/** A body's media type. It is empty where `curl -d` has labelled JSON or a file as a form. */
export function bodyTypeOf({ headers, body }: HttpMessage): string {
  const type = mediaTypeOf(headers['content-type']);
  return type === URL_ENCODED && !/^[\w.%+~*-]+=/.test(body.toString('latin1', 0, 256)) ? '' : type;
}

/** For a frontend's `modelName`. */
export async function modelNameField(message: HttpMessage): Promise<string | undefined> {
  if (!isForm(bodyTypeOf(message))) return undefined;
  return (await readForm(message)).find(({ name }) => name === 'model_name')?.body.toString();
}

/** A form as a document per field, and any other body as one unnamed document. */
export async function readUpload(message: HttpMessage): Promise<Payload> {
  const type = bodyTypeOf(message);
  if (!isForm(type)) {
    if (message.body.length === 0) throw badRequest("the body is empty; send the model's input");
    return { inputs: [readDocument('', message.body, type)], item: true, form: 'raw' };
  }
  const parts = (await readForm(message)).filter(({ name }) => name !== 'model_name');
  if (parts.length === 0) throw badRequest('the form has no input; send it in a field named "data"');
  requireUniqueNames(parts, 'form field');
  const lone = parts.length === 1 ? parts[0]!.name : undefined;
  const inputs = parts.map(({ name, body, mediaType }) =>
    readDocument(lone === 'data' || lone === 'body' ? '' : name, body, mediaType ?? (isUtf8(body) ? TEXT : BINARY)),
  );
  // A handler finds a raw body under `body`, so that field needs no form around it.
  return { inputs, item: true, form: lone === 'body' ? 'raw' : 'multipart' };
}

/** Whether its elements are documents or bytes, which a JSON string would not carry as they are. */
function holdsFiles({ data, mediaType }: Tensor): boolean {
  return isBytes(data) && mediaType !== JSON_ROWS && (mediaType !== undefined || !data.every((bytes) => isUtf8(bytes)));
}

/** The form that inputs need if there are files among them. */
export function uploadFormOf(inputs: readonly Tensor[]): 'raw' | 'multipart' | undefined {
  if (!inputs.some(holdsFiles)) return undefined;
  return inputs.length === 1 ? 'raw' : 'multipart';
}

/** One item as a body of its own type. */
export function writeRaw(item: readonly Tensor[]): HttpMessage {
  const message = item.length === 1 ? writeDocument(item[0]!) : undefined;
  if (message) return message;
  const found = item.map(({ name, datatype, shape }) => `${labelOf(name)} ${datatype} ${formatShape(shape)}`);
  throw badRequest(`the backend takes one file or string per item, but this item is ${found.join(', ')}`);
}

/** One item as a part per input. Numbers go as JSON. */
export function writeParts(item: readonly Tensor[], named: boolean): HttpMessage {
  return writeMultipart(item.map((tensor) => partOf(named ? tensor.name || 'data' : 'data', tensor)));
}

function partOf(name: string, tensor: Tensor): Part {
  const document = writeDocument(tensor);
  if (!document) return { name, filename: name, mediaType: JSON_ROWS, body: writeJson(nested(tensor)) };
  const mediaType = mediaTypeOf(document.headers['content-type']);
  return mediaType === TEXT ? { name, body: document.body } : { name, filename: name, mediaType, body: document.body };
}
