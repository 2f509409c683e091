import { isB64 } from '../../codecs/json/base64.js';
import { toJsonRows } from '../../codecs/json/from-tensor.js';
import { parseRows } from '../../codecs/json/json-rows.js';
import { layoutOf } from '../../codecs/json/layout.js';
import { cast } from '../../core/cast.js';
import type { Soon } from '../../core/concurrency.js';
import { isFloat } from '../../core/datatype.js';
import { attempt, badRequest } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import type { Traits } from '../../core/replica.js';
import type { InputSpec, Signature, TensorSpec } from '../../core/signature.js';
import { fitsDouble, isColumn, splitColumns, stackIfExact } from '../../core/table.js';
import { formatShape, JSON_ROWS, labelOf, positionOf, reshaped, type Tensor } from '../../core/tensor.js';
import { fromBase64Codec, fromDeclaredBase64 } from './codecs.js';
import { withEmptyRows, withGapsFilled, withoutEmptyColumns } from './defaults.js';
import type { FileRules } from './files.js';
import { decodeFile, isFile } from './files.js';
import { type Match, matchInputs, refuseDataAsHeader } from './match.js';

export interface InputRules extends FileRules {
  readonly signature: Signature;
  readonly traits: Traits;
  /** The caller speaks the backend's protocol. */
  readonly native: boolean;
  readonly sendAs?: string;
}

export type BoundInputs = Pick<Payload, 'inputs' | 'table' | 'item'>;

/** Gives the tensors the names, datatypes and ranks that the model declares, or refuses with the mend. */
export function bindInputs(payload: Payload, rules: InputRules): Soon<BoundInputs> {
  const { signature, native } = rules;
  const hasCodecs = !native && payload.inputs.some(({ parameters }) => parameters);
  const sent = hasCodecs ? { ...payload, inputs: payload.inputs.map(fromBase64Codec) } : payload;
  if (signature.inputs.length === 0) return withoutSignature(sent, rules);

  const specs = signature.inputs;
  const matches = matchInputs(
    withoutEmptyColumns(withEmptyRows(withGapsFilled(sent, specs), specs), signature),
    signature,
  );
  return matches.some(isFile)
    ? decodeFiles(matches, rules).then((typed) => fitted(payload, matches, typed, rules))
    : fitted(payload, matches, matches, rules);
}

/** `typed` is `matches` with its files decoded. */
function fitted(payload: Payload, matches: readonly Match[], typed: readonly Match[], rules: InputRules): BoundInputs {
  const { signature, native } = rules;
  const sentTable = payload.table !== undefined;
  const table =
    signature.table ?? (sentTable && (matches.length > 1 || (native && payload.inputs.includes(matches[0]![1]))));
  let keptAxis = false;
  const inputs = typed.map(([spec, sentTensor], at) => {
    const named = { ...sentTensor, name: spec.name };
    const asDeclared = withDatatype(table && holdsLists(named, spec, native) ? asCells(named, spec) : named, spec);
    const tensor = native ? asDeclared : fromDeclaredBase64(asDeclared, spec);
    // One item has been given a batch axis. If that makes it one rank too many, it was whole already.
    const isWhole = payload.item && hasSpareAxis(tensor.shape, spec);
    // A vector that was decoded from a file is its samples, and has no such axis.
    keptAxis ||= !isWhole && !(spec.shape?.length === 1 && sentTensor !== matches[at]![1]);
    const shape = declaredRank(isWhole ? tensor.shape.slice(1) : tensor.shape, spec);
    checkDimensions(shape, spec, tensor);
    const sent = spec.reshape ? (reshaped(shape, spec.shape, spec.reshape) ?? misshapen(shape, spec)) : shape;
    const settled = settle({ ...tensor, shape: sent, parameters: withCodec(tensor, spec) }, rules);
    return spec.from === undefined ? settled : { ...settled, name: spec.from };
  });
  return { inputs, table: table ? 'ordered' : undefined, item: payload.item && keptAxis };
}

/** Whether a table's column has a list in each cell. In JSON, `[N,1]` is that, and not V2's way to spell a column. */
function holdsLists({ untyped, shape }: Tensor, spec: InputSpec, native: boolean): boolean {
  return untyped?.rows !== undefined && shape.length > 1 && (!spec.shape || (native && spec.shape.length === 1));
}

function asCells(column: Tensor, { datatype, contentType }: InputSpec): Tensor {
  if (datatype === undefined || contentType === 'pd_json') return toJsonRows(column);
  throw badRequest(`${labelOf(column.name)} has a list in each row, but the model takes one ${datatype} value`);
}

function withoutSignature(payload: Payload, rules: InputRules): BoundInputs {
  const { native, sendAs } = rules;
  let { inputs, table } = payload;
  if (!native) {
    refuseDataAsHeader(payload);
    if (inputs.length === 0 && !rules.signature.platform)
      throw badRequest('the request has no inputs; send at least one');
    inputs.forEach(refuseBadBase64);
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
  if (table)
    inputs = inputs.map((column) => (holdsLists(column, { name: column.name }, native) ? toJsonRows(column) : column));
  return { inputs: inputs.map((tensor) => settle(tensor, rules)), table, item: payload.item };
}

function decodeFiles(matches: readonly Match[], rules: InputRules): Promise<Match[]> {
  return Promise.all(
    matches.map(async (match): Promise<Match> => {
      const [spec] = match;
      if (!isFile(match)) return match;
      const values = await decodeFile(match, rules);
      return [spec, hasSpareAxis(values.shape, spec) ? { ...values, shape: values.shape.slice(1) } : values];
    }),
  );
}

function withDatatype(tensor: Tensor, { datatype, contentType }: InputSpec): Tensor {
  const isSpelled =
    tensor.untyped || (tensor.mediaType !== JSON_ROWS && (tensor.datatype !== 'BYTES' || !isColumn(tensor.shape)));
  if (contentType === 'pd_json' && isSpelled && tensor.shape.length > 0) return toJsonRows(tensor);
  if (datatype === undefined) return tensor;
  if (datatype !== 'BYTES' || tensor.mediaType !== JSON_ROWS) return cast(tensor, datatype);
  refuseBadBase64(tensor);
  // Free-form objects reach a BYTES input as their JSON text.
  const areObjects = (tensor.data as readonly Buffer[]).every((row) => row[0] === 0x7b);
  return (areObjects ? attempt(() => cast(tensor, datatype)) : cast(tensor, datatype)) ?? tensor;
}

/** What has the form of bytes and does not decode would otherwise pass for a free-form object. */
function refuseBadBase64(tensor: Tensor): void {
  if (tensor.mediaType !== JSON_ROWS || !tensor.untyped) return;
  const { leaves, ragged } = layoutOf(parseRows(tensor));
  if (!ragged && leaves.some(isB64) && leaves.every((leaf) => typeof leaf === 'string' || isB64(leaf)))
    cast(tensor, 'BYTES');
}

function withCodec({ parameters }: Tensor, { contentType }: InputSpec): Tensor['parameters'] {
  if (contentType === undefined || parameters?.has('content_type')) return parameters;
  return new Map(parameters).set('content_type', contentType);
}

/** The inputs as they came, but without the batch axis that was given to an item which had its own. */
export function withoutSpareAxes(payload: Payload, signature: Signature): readonly Tensor[] {
  const matches = payload.item && signature.inputs.length > 0 && attempt(() => matchInputs(payload, signature));
  if (!matches) return payload.inputs;
  return payload.inputs.map((input) =>
    matches.some(([spec, { data }]) => data === input.data && hasSpareAxis(input.shape, spec))
      ? { ...input, shape: input.shape.slice(1) }
      : input,
  );
}

function hasSpareAxis(shape: readonly number[], spec: InputSpec): boolean {
  const isColumnOfOne = shape.length === 2 && shape[1] === 1 && spec.shape?.[0] === -1;
  return shape[0] === 1 && shape.length - 1 === spec.shape?.length && !isColumnOfOne;
}

/** Between `[N]` and `[N,1]`, and between `[]` and `[1]`, the declared rank wins. */
export function declaredRank(shape: readonly number[], { shape: declared }: TensorSpec): readonly number[] {
  if (shape.length === 1 && declared?.length === 2 && declared[1] === 1) return [shape[0]!, 1];
  if (shape.length === 2 && shape[1] === 1 && declared?.length === 1) return [shape[0]!];
  return declared?.length === 0 && shape.length === 1 && shape[0] === 1 ? [] : shape;
}

function misshapen(shape: readonly number[], { name, reshape }: InputSpec): never {
  throw badRequest(`${labelOf(name)} has shape ${formatShape(shape)}, which does not make ${formatShape(reshape!)}`);
}

function checkDimensions(shape: readonly number[], { name, shape: declared }: InputSpec, { nulls }: Tensor): void {
  if (!declared) return;
  const fits = (sizes: readonly number[]) =>
    sizes.length === declared.length && declared.every((size, axis) => size === -1 || size === sizes[axis]);
  if (fits(shape)) return;
  if (nulls?.length === 1 && nulls[0])
    throw badRequest(`${labelOf(name)} is null, but the model takes ${formatShape(declared)}`);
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
