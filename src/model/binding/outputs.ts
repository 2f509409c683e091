import { toJsonRows } from '../../codecs/json/from-tensor.js';
import { typeRows } from '../../codecs/json/type-rows.js';
import { cast } from '../../core/cast.js';
import { attempt, badRequest, quote, quoteAll } from '../../core/errors.js';
import type { InferResponse, RequestedOutput } from '../../core/inference.js';
import type { OutputSpec } from '../../core/signature.js';
import { isColumn, splitColumns } from '../../core/table.js';
import { JSON_ROWS, reshaped, type Tensor } from '../../core/tensor.js';
import { withParameter } from '../../protocols/shared/v2/payload.js';
import { fromBase64Codec, fromDeclaredBase64 } from './codecs.js';
import { declaredRank } from './inputs.js';

/** The name of an output that neither the backend nor the signature names. */
export const UNNAMED_OUTPUT = 'predictions';

/** The spec of an output as the backend names it. A lone unnamed output is the model's only one. */
export function specOf(output: Tensor, specs: readonly OutputSpec[]): OutputSpec | undefined {
  if (output.name === '' && specs.length === 1) return specs[0];
  return specs.find((spec) => (spec.from ?? spec.name) === output.name);
}

/** Names, types and ranks a reply as the signature has it. Metadata can be wrong, so this never refuses. */
export function bindOutputs(response: InferResponse, specs: readonly OutputSpec[], native: boolean): InferResponse {
  const isJson = specs.length === 1 && specs[0]!.name === '' && specs[0]!.contentType === 'pd_json';
  const rows = isJson ? response : typeRows(response);
  const typed = inDeclaredOrder(native ? rows : asDeclaredTable(rows, specs), specs);
  const byPosition = typed.outputs.length === specs.length && typed.outputs.every(({ name }) => name === '');
  const outputs = typed.outputs.map((output, at, all): Tensor => {
    const spec = byPosition ? specs[at] : output.name === '' ? undefined : specOf(output, specs);
    const name = spec?.name || output.name || (all.length > 1 ? `${UNNAMED_OUTPUT}-${at}` : UNNAMED_OUTPUT);
    const { datatype, shape, data, parameters, mediaType, nulls } = spec ? fit(output, spec) : output;
    const bound = { name, datatype, shape, data, parameters, mediaType, nulls };
    return native ? bound : fromBase64Codec(bound);
  });
  // A model that declares tensors has tensors, even where its server wrote them row by row.
  const table = typed.table && (response.table || !outputs.some(({ shape }) => shape.length > 1));
  const { id, version, parameters, headers, tokens } = typed;
  const [form, extras] = native ? [typed.form, typed.extras] : [];
  return { id, version, parameters, headers, tokens, outputs, table, form, extras };
}

/** JSON keys have no order, and some callers read outputs by position. */
function inDeclaredOrder(response: InferResponse, specs: readonly OutputSpec[]): InferResponse {
  const { outputs } = response;
  if (outputs.length < 2 || !outputs.every(({ name, untyped }) => untyped && name !== '')) return response;
  const places = new Map(outputs.map((output) => [output, specs.indexOf(specOf(output, specs)!)]));
  if ([...places.values()].includes(-1)) return response;
  return { ...response, outputs: outputs.toSorted((a, b) => places.get(a)! - places.get(b)!) };
}

/** Splits a lone unnamed matrix by position, for a model that declares an output for each of its columns. */
function asDeclaredTable(response: InferResponse, specs: readonly OutputSpec[]): InferResponse {
  const [matrix, ...others] = response.outputs;
  const declaresColumns = specs.length > 1 && specs.every(({ shape }) => shape && isColumn(shape));
  const columns = declaresColumns && matrix?.name === '' && others.length === 0 && attempt(() => splitColumns(matrix));
  return columns && columns.length === specs.length ? { ...response, outputs: columns, table: true } : response;
}

/** MLServer gives a table's columns and a list of strings the shape `[N,1]`, where other protocols have a value per row. */
export function withPlainCells(response: InferResponse, isTable: boolean): InferResponse {
  const isWrapped = ({ shape, parameters }: Tensor) =>
    shape.length === 2 && shape[1] === 1 && (isTable || parameters?.get('content_type') === 'str');
  if (!response.outputs.some(isWrapped)) return response;
  const plain = (output: Tensor) => (isWrapped(output) ? { ...output, shape: [output.shape[0]!] } : output);
  return { ...response, outputs: response.outputs.map(plain) };
}

function fit(output: Tensor, spec: OutputSpec): Tensor {
  const { datatype, contentType } = spec;
  // A list or an object in each cell is JSON, whether or not this call's happen to make a matrix.
  if (contentType === 'pd_json' && output.shape.length > 0 && (output.untyped || output.mediaType === JSON_ROWS)) {
    const rows = output.untyped ? toJsonRows(output) : output;
    return { ...rows, parameters: withParameter(output.parameters, 'content_type', contentType) };
  }
  const typed = (output.untyped && datatype && attempt(() => cast(output, datatype))) || output;
  if (typed.mediaType === JSON_ROWS) return typed;
  // Only JSON has to spell bytes as base64. What came typed is the bytes themselves.
  const decoded = output.untyped ? fromDeclaredBase64(typed, spec) : typed;
  const shape = spec.reshape && spec.shape && reshaped(typed.shape, spec.reshape, spec.shape);
  return { ...decoded, shape: shape ?? declaredRank(typed.shape, spec) };
}

/** The outputs that were asked for, in that order, for a backend that cannot pick them itself. */
export function selectOutputs(response: InferResponse, wanted: readonly RequestedOutput[]): InferResponse {
  const byName = new Map(response.outputs.map((output) => [output.name, output]));
  const outputs = wanted.map(({ name }) => {
    const output = byName.get(name);
    if (!output) throw unknownOutput(name, response.outputs);
    return output;
  });
  return { ...response, outputs };
}

export function unknownOutput(name: string, known: readonly { readonly name: string }[]): Error {
  return badRequest(`the model has no output ${quote(name)}; it has ${quoteAll(known.map((output) => output.name))}`);
}
