import { jsonText } from '../../codecs/json/write.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import type { JsonObject } from '../../core/json.js';
import type { Signature } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { specOf } from '../binding/outputs.js';
import { isShared } from './merge.js';

/** Why replies cannot be sliced among callers. */
export type Flaw = 'rows_mismatch' | 'fixed_dimension' | 'shape_varies' | 'metadata_varies';

export const FLAW_TEXT: Readonly<Record<Flaw, string>> = {
  rows_mismatch: 'an output does not have one entry per row',
  fixed_dimension: 'an output has a fixed first dimension in the signature',
  shape_varies: "an output's other dimensions differ from call to call",
  metadata_varies: "the reply's parameters or tags differ from call to call",
};

/** Checks that every output has exactly `rows` rows, and that its signature allows that to be a batch axis. */
export function rowFlaw({ outputs, relay }: InferResponse, signature: Signature, rows: number): Flaw | undefined {
  if (outputs.length === 0 || relay) return 'rows_mismatch';
  for (const output of outputs) {
    const spec = specOf(output, signature.outputs);
    if (spec?.shared) continue;
    if (output.shape[0] !== rows) return 'rows_mismatch';
    if (spec?.shape && spec.shape[0] !== -1) return 'fixed_dimension';
  }
  return undefined;
}

/** What must not depend on who else is in a call: the outputs, and their dimensions past the first. */
export function layoutOf({ outputs }: InferResponse, signature: Signature): string {
  const entry = (output: Tensor) => `${output.name} ${isShared(output, signature) ? '' : output.shape.slice(1)}`;
  return outputs.length === 1 ? entry(outputs[0]!) : outputs.map(entry).sort().join('|');
}

/** Whatever a reply says besides its tensors. It may have been worked out from anybody's rows. */
export function notesOf({ parameters, extras, outputs }: InferResponse): string {
  let notes = own(parameters) + own(extras);
  for (const output of outputs) notes += own(output.parameters);
  return notes;
}

function own(parameters: JsonObject | undefined): string {
  if (!parameters || (parameters.size === 1 && parameters.has('content_type'))) return '';
  return parameters.size === 0 ? '' : jsonText(parameters);
}

/** What calls with one batch key have shown about the model, when each ran alone. */
export class Evidence {
  #layout: string | undefined;
  #notes = '';
  /** The row count of all solo calls so far, or 0 once they have differed. */
  #onlyRows: number | undefined;

  /** Whether a shared call could be checked at all: by the signature, or against a solo call. */
  allowsSharing({ outputs }: Signature): boolean {
    return this.#layout !== undefined || (outputs.length > 0 && outputs.every(({ shape, shared }) => shape || shared));
  }

  /** Whether an output of constant length could have passed for rows in every call so far and in one of this size. */
  couldBeAccident(rows: number, { outputs }: Signature): boolean {
    return rows === this.#onlyRows && !outputs.some(({ shape }) => shape);
  }

  learn(response: InferResponse, signature: Signature, rows: number): Flaw | undefined {
    const flaw = rowFlaw(response, signature, rows) ?? this.#compare(response, signature);
    if (flaw) return flaw;
    this.#layout ??= layoutOf(response, signature);
    this.#notes = notesOf(response);
    this.#onlyRows = (this.#onlyRows ?? rows) === rows ? rows : 0;
    return undefined;
  }

  /** Judges a shared reply. `unproven` means that only solo calls can tell. */
  judge(response: InferResponse, { signature, inputs }: InferRequest, rows: number): Flaw | 'unproven' | undefined {
    const flaw = rowFlaw(response, signature, rows) ?? this.#compare(response, signature);
    if (flaw) return flaw;
    const vouched = (output: Tensor): boolean => {
      const spec = specOf(output, signature.outputs);
      if (spec?.shared) return true;
      if (!spec?.shape) return this.#layout !== undefined && rows !== this.#onlyRows;
      if (inputs.some(({ shape }) => shape.includes(rows, 1))) return true;
      // A free dimension as long as the batch, which no input accounts for, may compare each row with every other.
      const suspect = output.shape.some((size, axis) => axis > 0 && size === rows && spec.shape![axis] !== size);
      return !suspect || (this.#layout !== undefined && rows !== this.#onlyRows);
    };
    return response.outputs.every(vouched) && (this.#layout !== undefined || notesOf(response) === '')
      ? undefined
      : 'unproven';
  }

  #compare(response: InferResponse, signature: Signature): Flaw | undefined {
    if (this.#layout === undefined) return undefined;
    if (layoutOf(response, signature) !== this.#layout) return 'shape_varies';
    return notesOf(response) === this.#notes ? undefined : 'metadata_varies';
  }
}
