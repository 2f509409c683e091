import { cast } from '../core/cast.js';
import { attempt, badRequest, quote, quoteAll } from '../core/errors.js';
import type { InferResponse, RequestedOutput } from '../core/inference.js';
import type { OutputSpec } from '../core/signature.js';
import { JSON_ROWS, type Tensor } from '../core/tensor.js';
import { typeRows } from '../json/type-rows.js';
import { fromBase64Codec } from './codecs.js';
import { declaredRank } from './inputs.js';

/** The name of an output that neither the backend nor the signature names. */
const UNNAMED_OUTPUT = 'predictions';

/** The spec of an output as the backend names it. A lone unnamed output is the model's only one. */
export function specOf(output: Tensor, specs: readonly OutputSpec[]): OutputSpec | undefined {
  if (output.name === '' && specs.length === 1) return specs[0];
  return specs.find((spec) => (spec.from ?? spec.name) === output.name);
}

/** Names, types and ranks a reply as the signature has it. Metadata can be wrong, so this never refuses. */
export function bindOutputs(response: InferResponse, specs: readonly OutputSpec[], native: boolean): InferResponse {
  const typed = typeRows(response);
  const outputs = typed.outputs.map((output): Tensor => {
    const spec = specOf(output, specs);
    const { datatype, shape, data, parameters, mediaType, nulls } = spec ? fit(output, spec) : output;
    const name = spec?.name || output.name || UNNAMED_OUTPUT;
    const bound = { name, datatype, shape, data, parameters, mediaType, nulls };
    return native ? bound : fromBase64Codec(bound);
  });
  // A model that declares tensors has tensors, even where its server wrote them row by row.
  const table = typed.table && (response.table || !outputs.some(({ shape }) => shape.length > 1));
  return native ? { ...typed, outputs, table } : { ...typed, outputs, table, form: undefined, extras: undefined };
}

function fit(output: Tensor, spec: OutputSpec): Tensor {
  const { datatype } = spec;
  const typed = (output.untyped && datatype && attempt(() => cast(output, datatype))) || output;
  return typed.mediaType === JSON_ROWS ? typed : { ...typed, shape: declaredRank(typed.shape, spec) };
}

/** The outputs that were asked for, in that order, for a backend that cannot pick them itself. */
export function selectOutputs(response: InferResponse, wanted: readonly RequestedOutput[]): InferResponse {
  const outputs = wanted.map(({ name }) => {
    const output = response.outputs.find((candidate) => candidate.name === name);
    if (!output) throw unknownOutput(name, response.outputs);
    return output;
  });
  return { ...response, outputs };
}

export function unknownOutput(name: string, known: readonly { readonly name: string }[]): Error {
  return badRequest(`the model has no output ${quote(name)}; it has ${quoteAll(known.map((output) => output.name))}`);
}

/** Drops the batch axis from the answer to one item. An output without one stays whole. */
export function asItem(response: InferResponse, specs: readonly OutputSpec[]): InferResponse {
  const isShared = ({ name }: Tensor) => specs.some((spec) => spec.shared && spec.name === name);
  const outputs = response.outputs.map((output) =>
    output.shape[0] === 1 && !isShared(output) ? { ...output, shape: output.shape.slice(1) } : output,
  );
  return { ...response, outputs, item: true };
}
