import { inferTensor } from '../../codecs/json/infer.js';
import { parseRows } from '../../codecs/json/json-rows.js';
import { fieldsOf } from '../../codecs/json/pivot.js';
import { parseJson } from '../../codecs/json/read.js';
import { allocate } from '../../core/datatype.js';
import { badRequest, quote } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import type { Json, JsonObject } from '../../core/json.js';
import { itemsOf } from '../../core/json.js';
import type { InputSpec, Signature } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { JSON_ROWS, sameShape } from '../../core/tensor.js';
import { namesTakenBy } from './names.js';

// What stands in for the inputs, the columns and the rows that a caller leaves out.

/** An input's default for this many rows, or as it is where the input has no batch axis. */
export function defaultTensor(spec: InputSpec, name: string, rows: number): Tensor {
  const value = parseJson(Buffer.from(spec.default!));
  const hasRows = !spec.shape || spec.shape[0] === -1 || spec.columns !== undefined;
  return inferTensor(name, hasRows ? new Array<Json>(rows).fill(value) : value);
}

/** Objects whose keys differ from row to row make columns where each gap has a default, or is optional and so null. */
export function withGapsFilled(payload: Payload, specs: readonly InputSpec[]): Payload {
  const [only, other] = payload.inputs;
  const fillerOf = (spec: InputSpec) => spec.default ?? (spec.optional ? 'null' : undefined);
  if (other || only?.name !== '' || only.mediaType !== JSON_ROWS || !specs.some(fillerOf)) return payload;
  const rows = itemsOf(parseRows(only));
  const sent = rows && fieldsOf(rows, true);
  if (!sent) return payload;
  const defaults = new Map(specs.flatMap((spec) => namesTakenBy(spec).map((name) => [name, fillerOf(spec)] as const)));
  const inputs = Array.from(sent, ([name, cells]) => {
    const gaps = rows.map((row) => !(row as JsonObject).has(name));
    const text = defaults.has(name) ? defaults.get(name) : 'null';
    if (text === undefined && gaps.includes(true))
      throw badRequest(`row ${gaps.indexOf(true) + 1} has no ${quote(name)}; send it in every row`);
    const filler = parseJson(Buffer.from(text ?? 'null'));
    return inferTensor(
      name,
      cells.map((cell, at) => (gaps[at] ? filler : cell)),
    );
  });
  return {
    ...payload,
    inputs,
    named: true,
    table: inputs.every(({ shape }) => shape.length === 1) ? 'keyed' : undefined,
  };
}

/** An empty list of rows shows neither names nor shapes, so it gets those of the model. */
export function withEmptyRows(payload: Payload, specs: readonly InputSpec[]): Payload {
  const [only, other] = payload.inputs;
  if (other || only?.name !== '' || !sameShape(only.shape, [0])) return payload;
  const inputs = specs
    .filter(({ optional }) => !optional)
    .map(({ name, datatype = 'FP64', shape = [-1] }): Tensor => {
      if (shape[0] !== -1) throw badRequest('the list of rows is empty; send at least one');
      const data = datatype === 'BYTES' ? [] : allocate(datatype, 0);
      return { name, datatype, shape: shape.map((size) => Math.max(size, 0)), data };
    });
  return { ...payload, inputs };
}

/** A spreadsheet saves a delimiter after the last column of a file without a header, which is then one too wide. */
export function withoutEmptyColumns(payload: Payload, signature: Signature): Payload {
  const { form, inputs } = payload;
  const specs = signature.inputs.filter(({ optional }, at) => at === 0 || !optional || signature.table);
  if (form !== 'csv' || inputs[0]?.name !== '') return payload;
  const [lone] = specs;
  const width =
    specs.length > 1
      ? specs.length
      : typeof lone!.columns === 'object'
        ? lone!.columns.length
        : (lone!.shape?.[1] ?? 1);
  const isSpare = width > 0 && inputs.slice(width).every(({ nulls }) => nulls?.every(Boolean));
  return isSpare ? { ...payload, inputs: inputs.slice(0, width) } : payload;
}
