import type { ImageSettings } from '../../codecs/image/settings.js';
import { imageToTensor, looksLikeImage } from '../../codecs/image.js';
import { toJsonRows } from '../../codecs/json/from-tensor.js';
import { cast } from '../../core/cast.js';
import { isFloat } from '../../core/datatype.js';
import { attempt, badRequest } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import type { Traits } from '../../core/replica.js';
import type { InputSpec, Signature, TensorSpec } from '../../core/signature.js';
import { fitsDouble, splitColumns, stackIfExact } from '../../core/table.js';
import { formatShape, JSON_ROWS, labelOf, positionOf, type Tensor } from '../../core/tensor.js';
import { fromBase64Codec, fromDeclaredBase64 } from './codecs.js';
import { type Match, matchInputs, refuseDataAsHeader } from './match.js';

export interface InputRules {
  readonly signature: Signature;
  readonly traits: Traits;
  /** The caller speaks the backend's protocol. */
  readonly native: boolean;
  readonly sendAs?: string;
  readonly image?: ImageSettings;
}

export type BoundInputs = Pick<Payload, 'inputs' | 'table' | 'item'>;

/** Gives the tensors the names, datatypes and ranks that the model declares, or refuses with the mend. */
export async function bindInputs(payload: Payload, rules: InputRules): Promise<BoundInputs> {
  const { signature, native } = rules;
  const hasCodecs = !native && payload.inputs.some(({ parameters }) => parameters);
  const sent = hasCodecs ? { ...payload, inputs: payload.inputs.map(fromBase64Codec) } : payload;
  if (signature.inputs.length === 0) return withoutSignature(sent, rules);

  const matches = matchInputs(sent, signature);
  const typed = matches.some(isImage) ? await decodeImages(matches, rules.image) : matches;
  let keptAxis = false;
  const inputs = typed.map(([spec, sentTensor]) => {
    const asDeclared = withDatatype({ ...sentTensor, name: spec.name }, spec);
    const tensor = native ? asDeclared : fromDeclaredBase64(asDeclared, spec);
    // One item has been given a batch axis. If that makes it one rank too many, it was whole already.
    const isWhole = (payload.item || isImage([spec, sentTensor])) && hasSpareAxis(tensor.shape, spec);
    keptAxis ||= !isWhole;
    const shape = declaredRank(isWhole ? tensor.shape.slice(1) : tensor.shape, spec);
    checkDimensions(shape, spec);
    return settle({ ...tensor, shape, parameters: withCodec(tensor, spec) }, rules);
  });
  const table = signature.table ?? (inputs.length > 1 && payload.table !== undefined);
  return { inputs, table: table ? 'ordered' : undefined, item: payload.item && keptAxis };
}

function withoutSignature(payload: Payload, rules: InputRules): BoundInputs {
  const { native, sendAs } = rules;
  let { inputs, table } = payload;
  if (!native) {
    refuseDataAsHeader(payload);
    const unnamed = inputs.every(({ name }) => name === '');
    const columns = sendAs === 'table' && !table && inputs.length === 1 ? splitColumns(inputs[0]!) : undefined;
    const wantsMatrix = table === 'ordered' && (sendAs === 'tensors' || (unnamed && sendAs !== 'table'));
    const matrix = wantsMatrix ? stackIfExact(inputs) : undefined;
    if (columns) inputs = columns;
    if (matrix) inputs = [matrix];
    if (sendAs === 'table') table ??= 'ordered';
    else if (matrix || sendAs === 'tensors') table = undefined;
  }
  // Only `sendAs` can pick a form that goes by position, and such a form has to know that JSON keys give none.
  if (table && sendAs === undefined) table = 'ordered';
  return { inputs: inputs.map((tensor) => settle(tensor, rules)), table, item: payload.item };
}

function isImage([{ datatype }, tensor]: Match): boolean {
  return tensor.datatype === 'BYTES' && datatype !== undefined && datatype !== 'BYTES' && looksLikeImage(tensor);
}

function decodeImages(matches: readonly Match[], settings: ImageSettings | undefined): Promise<Match[]> {
  return Promise.all(
    matches.map(async (match): Promise<Match> => {
      const [spec, tensor] = match;
      if (!isImage(match)) return match;
      const pixels = await imageToTensor(tensor, spec, settings);
      return [spec, hasSpareAxis(pixels.shape, spec) ? { ...pixels, shape: pixels.shape.slice(1) } : pixels];
    }),
  );
}

function withDatatype(tensor: Tensor, { datatype, contentType }: InputSpec): Tensor {
  if (contentType === 'pd_json' && tensor.untyped && tensor.shape.length > 0) return toJsonRows(tensor);
  if (datatype === undefined) return tensor;
  if (datatype !== 'BYTES' || tensor.mediaType !== JSON_ROWS) return cast(tensor, datatype);
  // Free-form objects reach a BYTES input as their JSON text.
  const areObjects = (tensor.data as readonly Buffer[]).every((row) => row[0] === 0x7b);
  return (areObjects ? attempt(() => cast(tensor, datatype)) : cast(tensor, datatype)) ?? tensor;
}

function withCodec({ parameters }: Tensor, { contentType }: InputSpec): Tensor['parameters'] {
  if (contentType === undefined || parameters?.has('content_type')) return parameters;
  return new Map(parameters).set('content_type', contentType);
}

function hasSpareAxis(shape: readonly number[], spec: InputSpec): boolean {
  const isColumnOfOne = shape.length === 2 && shape[1] === 1 && spec.shape?.[0] === -1;
  return shape[0] === 1 && shape.length - 1 === spec.shape?.length && !isColumnOfOne;
}

/** Between `[N]` and `[N,1]`, the declared rank wins. */
export function declaredRank(shape: readonly number[], { shape: declared }: TensorSpec): readonly number[] {
  if (shape.length === 1 && declared?.length === 2 && declared[1] === 1) return [shape[0]!, 1];
  if (shape.length === 2 && shape[1] === 1 && declared?.length === 1) return [shape[0]!];
  return shape;
}

function checkDimensions(shape: readonly number[], { name, shape: declared }: InputSpec): void {
  if (!declared) return;
  const fits = (sizes: readonly number[]) =>
    sizes.length === declared.length && declared.every((size, axis) => size === -1 || size === sizes[axis]);
  if (fits(shape)) return;
  const mend = declared[0] === -1 && fits([1, ...shape]) ? '; wrap it in a list to add the batch axis' : '';
  throw badRequest(
    `${labelOf(name)} has shape ${formatShape(shape)}, but the model takes ${formatShape(declared)}, ` +
      `where -1 is any size${mend}`,
  );
}

/** Ends the guessing, and deals with nulls where the backend has no way to say one. */
function settle(tensor: Tensor, { traits, signature }: InputRules): Tensor {
  const { name, datatype, shape, data, parameters, mediaType, nulls } = tensor;
  const settled = { name, datatype, shape, data, parameters, mediaType, nulls };
  if (!nulls || traits.keepsNull?.(datatype, signature)) return settled;
  if (isFloat(datatype)) return { ...settled, nulls: undefined };
  // As in pandas, whole numbers with gaps and no declared type are floats.
  if (tensor.untyped && fitsDouble(tensor)) return { ...cast(settled, 'FP64'), nulls: undefined };
  const first = nulls.indexOf(1);
  const row = Math.floor(first / (data.length / (shape[0] ?? 1)));
  throw badRequest(
    `${positionOf(name, shape, first)} (row ${row + 1}) is null or empty, which ${datatype} cannot hold; send a value`,
  );
}
