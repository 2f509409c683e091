import { createHash } from 'node:crypto';
import { jsonText } from '../../codecs/json/write.js';
import { type InferRequest, isStateful } from '../../core/inference.js';
import { rawOf } from '../../core/raw.js';
import { commonRows } from '../../core/rows.js';
import type { Context } from '../../core/service.js';
import type { InputSpec } from '../../core/signature.js';
import { sourceOf } from '../../core/signature.js';
import { BINARY, JSON_ROWS, type Tensor } from '../../core/tensor.js';

/** Whether an input has one entry per row, as opposed to holding for the whole call. */
export function isRowInput({ signature }: InferRequest, index: number, tensor: Tensor): boolean {
  const { inputs } = signature;
  // Bound inputs are in the signature's order, less any optional ones that were left out.
  const isIts = (spec: InputSpec | undefined) => spec !== undefined && sourceOf(spec) === tensor.name;
  const spec = isIts(inputs[index]) ? inputs[index] : inputs.find(isIts);
  const shape = spec?.shape;
  return shape ? shape[0] === -1 : inputs.length === 0 || tensor.shape.length > 0;
}

/** The number of rows; undefined for a request that has to run alone and uncut. */
export function rowsOf(request: InferRequest): number | undefined {
  if (isStateful(request)) return undefined;
  const { inputs, signature, carriage } = request;
  if (signature.inputs.length === 0 && !carriage && inputs.some(isDocument)) return undefined;
  return rowCountOf(request) || undefined;
}

/** The number of rows, whether or not they may be merged or cut. */
export function rowCountOf(request: InferRequest): number | undefined {
  const [first, second] = request.inputs;
  if (first && !second) return isRowInput(request, 0, first) ? first.shape[0] : undefined;
  return commonRows(request.inputs.filter((tensor, index) => isRowInput(request, index, tensor)));
}

function isDocument({ mediaType }: Tensor): boolean {
  return mediaType !== undefined && mediaType !== JSON_ROWS && mediaType !== BINARY;
}

/** Everything about a call that its backend can see, except its tensors' data and its ids. */
export function callKey(request: InferRequest, { forwarded }: Context): string {
  const { operation, version, label, signatureName, table, form, named, parameters, outputs, extras, index } = request;
  // Each piece of a key costs, so what is absent adds none.
  let key = form === undefined ? operation : `${operation} ${form}`;
  if (table !== undefined) key += ` table ${table}`;
  if (named !== undefined) key += ` named ${named}`;
  if (index !== undefined) key += ' indexed';
  if (request.likeness !== undefined) key += ` like ${request.likeness}`;
  if ((version ?? label ?? signatureName ?? parameters ?? outputs ?? extras) !== undefined) {
    const wanted = outputs?.map((output) => [output.name, output.parameters ?? null]);
    key += jsonText({ version, label, signatureName, parameters, wanted, extras });
  }
  for (const name in forwarded) key += JSON.stringify([name, forwarded[name]]);
  return key;
}

/** A tensor less its data and its shape. Whether it has nulls counts, since they change the type that pandas infers. */
export function tensorKey({ name, datatype, mediaType, parameters, nulls }: Tensor): string {
  const key = `|${name.length} ${name} ${datatype}`;
  return (mediaType ?? parameters ?? nulls) === undefined
    ? key
    : key + jsonText({ mediaType, parameters, hasNulls: nulls !== undefined });
}

/** Requests may share a backend call exactly when their keys are equal. */
export function batchKey(request: InferRequest, context: Context): string {
  let key = callKey(request, context);
  request.inputs.forEach((tensor, index) => {
    key += tensorKey(tensor);
    if (isRowInput(request, index, tensor)) key += ` rows ${trailingKey(tensor)}`;
    else key += ` whole ${tensor.shape} ${digest([tensor])}`;
  });
  return key.length > 512 ? createHash('sha256').update(key).digest('base64') : key;
}

/** The dimensions past the first. Most tensors have one, and joining a list is dear. */
function trailingKey({ shape }: Tensor): string | number {
  return shape.length === 2 ? shape[1]! : shape.slice(1).join();
}

/** A fingerprint of the tensors' data. */
export function digest(tensors: readonly Tensor[], prefix = ''): string {
  const hash = createHash('sha256').update(prefix);
  for (const tensor of tensors) {
    const raw = rawOf(tensor);
    hash.update(`|${raw.length}|`).update(raw);
    if (tensor.nulls) hash.update(tensor.nulls);
  }
  return hash.digest('base64');
}
