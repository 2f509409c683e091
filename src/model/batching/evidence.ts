import { jsonText } from '../../codecs/json/write.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import type { JsonObject } from '../../core/json.js';
import type { Signature } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { specOf } from '../binding/outputs.js';
import { axisToSlice } from './merge.js';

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
    if (spec?.rowAxis === 'none' || output.shape[spec?.rowAxis ?? 0] !== rows) return 'rows_mismatch';
    if (spec?.rowAxis === undefined && spec?.shape && spec.shape[0] !== -1) return 'fixed_dimension';
  }
  return undefined;
}

/** Whether the config, the graph or the server says of every output where its rows are. A declared -1 does not. */
export function vouchesForRows({ outputs }: Signature): boolean {
  return outputs.length > 0 && outputs.every(({ rowAxis, shared }) => shared || typeof rowAxis === 'number');
}

/** What must not depend on who else is in a call: the outputs, and their other dimensions. */
export function outlineOf({ outputs }: InferResponse, signature: Signature): string {
  const entry = (output: Tensor): string => {
    const axis = axisToSlice(output, signature);
    return `${output.name} ${axis === undefined ? '' : output.shape.toSpliced(axis, 1)}`;
  };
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

/** What a model's solo calls have shown of its rows, whatever their batch keys. */
export class RowsSeen {
  /** The row count of all that had an entry per row, or 0 once they have differed. */
  only: number | undefined;
  /** One had not, so each key has to prove itself. */
  disproved = false;

  note(rows: number): void {
    this.only = (this.only ?? rows) === rows ? rows : 0;
  }
}

/** What calls with one batch key have shown about the model, when each ran alone. */
export class Evidence {
  #layout: string | undefined;
  #notes = '';
  readonly #own = new RowsSeen();

  constructor(private readonly model: RowsSeen) {}

  /** Other keys' calls count where the signature gives every output's shape, against which a reply can be checked. */
  #onlyRows({ outputs }: Signature): number | undefined {
    const isCheckable =
      !this.model.disproved && outputs.length > 0 && outputs.every(({ shape, shared }) => shape || shared);
    return isCheckable ? this.model.only : this.#own.only;
  }

  /** Whether a shared call could be checked at all: by the signature, or against a solo call. */
  allowsSharing(signature: Signature): boolean {
    return this.#onlyRows(signature) !== undefined || this.#isVouched(signature);
  }

  /** Whether an output of constant length could have passed for rows in every call so far and in one of this size. */
  couldBeAccident(rows: number, signature: Signature): boolean {
    return rows === this.#onlyRows(signature) && !this.#isVouched(signature);
  }

  #isVouched(signature: Signature): boolean {
    return !this.model.disproved && vouchesForRows(signature);
  }

  learn(response: InferResponse, signature: Signature, rows: number): Flaw | undefined {
    const flaw = rowFlaw(response, signature, rows) ?? this.#compare(response, signature);
    this.model.disproved ||= flaw === 'rows_mismatch';
    if (flaw) return flaw;
    this.#layout ??= outlineOf(response, signature);
    this.#notes = notesOf(response);
    this.#own.note(rows);
    this.model.note(rows);
    return undefined;
  }

  /** Judges a shared reply. `unproven` means that only solo calls can tell. */
  judge(response: InferResponse, { signature, inputs }: InferRequest, rows: number): Flaw | 'unproven' | undefined {
    const flaw = rowFlaw(response, signature, rows) ?? this.#compare(response, signature);
    this.model.disproved ||= flaw === 'rows_mismatch';
    if (flaw) return flaw;
    const isOfAnotherSize = (this.#onlyRows(signature) ?? rows) !== rows;
    const vouched = (output: Tensor): boolean => {
      const spec = specOf(output, signature.outputs);
      if (spec?.shared) return true;
      if (spec?.rowAxis === undefined && !isOfAnotherSize) return false;
      if (!spec?.shape) return spec?.rowAxis !== undefined || this.#layout !== undefined;
      if (inputs.some(({ shape }) => shape.includes(rows, 1))) return true;
      // A free dimension as long as the batch, which no input accounts for, may compare each row with every other.
      const suspect = output.shape.some(
        (size, axis) => axis !== (spec.rowAxis ?? 0) && size === rows && spec.shape?.[axis] !== size,
      );
      return !suspect || (this.#layout !== undefined && rows !== this.#own.only);
    };
    return response.outputs.every(vouched) && (this.#layout !== undefined || notesOf(response) === '')
      ? undefined
      : 'unproven';
  }

  #compare(response: InferResponse, signature: Signature): Flaw | undefined {
    if (this.#layout === undefined) return undefined;
    if (outlineOf(response, signature) !== this.#layout) return 'shape_varies';
    return notesOf(response) === this.#notes ? undefined : 'metadata_varies';
  }
}
