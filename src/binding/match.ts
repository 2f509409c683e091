import { cast } from '../core/cast.js';
import { badRequest, type GatewayError, quote, quoteAll } from '../core/errors.js';
import type { Payload } from '../core/inference.js';
import { commonRows } from '../core/rows.js';
import type { InputSpec, Signature } from '../core/signature.js';
import { isColumn, splitColumns, stackColumns, stackIfExact } from '../core/table.js';
import { formatShape, JSON_ROWS, labelOf, type Tensor } from '../core/tensor.js';
import { records } from '../json/from-tensor.js';
import { parseJson } from '../json/read.js';
import { jsonRows } from '../json/to-tensor.js';
import { writeJson } from '../json/write.js';

export type Match = readonly [InputSpec, Tensor];

/** Finds each declared input among the tensors sent: by name, by position, or made up of a table's columns. */
export function matchInputs(payload: Payload, signature: Signature): Match[] {
  const { inputs: tensors } = payload;
  const { inputs: specs } = signature;
  const required = specs.length === 1 ? specs : specs.filter((spec) => !spec.optional);
  const lone = required.length === 1 ? required[0] : undefined;

  if (tensors.every(({ name }) => name === '')) {
    if (lone && payload.table && tensors.length !== specs.length) return [[lone, stack(lone, tensors)]];
    if (lone && tensors.length === 1 && !(signature.table && specs.length > 1)) return [[lone, tensors[0]!]];
    return byPosition(tensors, signature);
  }
  if (specs.length === 1 && !Array.isArray(lone!.columns) && !find(tensors, lone!.name, payload)) {
    return [[lone!, wholePayload(lone!, payload, signature)]];
  }
  if (specs.length > 1 && specs.every(({ name }) => name === '')) return byPosition(tensors, signature);
  return byName(payload, signature);
}

function byPosition(tensors: readonly Tensor[], { inputs: specs, table }: Signature): Match[] {
  const parts = tensors.length === 1 && table ? splitColumns(tensors[0]!) : tensors;
  if (parts?.length === specs.length) return specs.map((spec, at) => [spec, parts[at]!]);
  if (table && parts) {
    throw badRequest(`the model takes ${specs.length} columns (${namesOf(specs)}), but each row has ${parts.length}`);
  }
  if (tensors.length > 1)
    throw badRequest(`got ${tensors.length} unnamed inputs, but the model takes ${namesOf(specs)}`);
  throw needsNames(specs, tensors[0]!);
}

function needsNames(specs: readonly InputSpec[], tensor: Tensor): GatewayError {
  const fields = specs.map(({ name }) => `${JSON.stringify(name)}: ...`).join(', ');
  const objects = tensor.mediaType === JSON_ROWS && (tensor.data[0] as Buffer | undefined)?.[0] === 0x7b;
  return badRequest(
    `the model has ${specs.length} inputs (${namesOf(specs)}), so ` +
      `${objects ? 'every row must have the same keys' : 'each value needs its name'}. ` +
      `Send rows, as in {"instances": [{${fields}}]}, or columns, as in {"inputs": {${fields}}}`,
  );
}

function byName(payload: Payload, { inputs: specs, anyName }: Signature): Match[] {
  const { inputs: tensors } = payload;
  const unused = new Set(tensors);
  const missing: string[] = [];
  const take = (name: string): Tensor | undefined => {
    const tensor = find(tensors, name, payload);
    if (tensor) unused.delete(tensor);
    return tensor;
  };
  const matches = specs.flatMap((spec): Match[] => {
    const direct = take(spec.name);
    if (direct) return [[spec, direct]];
    const names = Array.isArray(spec.columns) ? (spec.columns as readonly string[]) : [spec.name];
    const columns = names.map(take);
    if (columns.every((column) => column !== undefined)) return [[spec, stack(spec, columns)]];
    if (anyName && specs.length === 1 && tensors.length === 1 && !payload.table)
      return [[spec, take(tensors[0]!.name)!]];
    if (!spec.optional) missing.push(...names.filter((_, at) => !columns[at]));
    return [];
  });
  const kind = payload.table ? 'column' : 'input';
  if (missing.length > 0) {
    const hint = specs.length === 1 && !missing.includes(specs[0]!.name) ? `, or all as ${namesOf(specs)}` : '';
    throw badRequest(`missing ${kind} ${quoteAll(missing)}; got ${namesOf(tensors)}. Send each by name${hint}`);
  }
  if (unused.size > 0 && !payload.ignoreExtraInputs) {
    const known = specs.flatMap(({ name, columns }) => (Array.isArray(columns) ? columns : [name]));
    throw badRequest(`unknown ${kind} ${namesOf([...unused])}; the model takes ${quoteAll(known)}`);
  }
  return matches;
}

/** A table's header is typed by people, so there a name that differs only in case or spaces counts, if it is alone. */
function find(tensors: readonly Tensor[], name: string, { table }: Payload): Tensor | undefined {
  const exact = tensors.find((tensor) => tensor.name === name);
  if (exact || table !== 'ordered') return exact;
  const loosely = (text: string) => text.trim().toLowerCase();
  const alike = tensors.filter((tensor) => loosely(tensor.name) === loosely(name));
  if (alike.length > 1) throw badRequest(`the columns ${namesOf(alike)} could each be ${quote(name)}; rename one`);
  return alike[0];
}

/** Named tensors for a model whose one input has none of their names. */
function wholePayload(spec: InputSpec, payload: Payload, { anyName, table: takesTable }: Signature): Tensor {
  const { inputs: tensors, table } = payload;
  const wantsJson = spec.contentType === 'pd_json' || (spec.datatype === 'BYTES' && payload.freeForm);
  if (wantsJson && payload.named && commonRows(tensors) !== undefined) {
    return jsonRows('', parseJson(writeJson(records(tensors, { bytes: 'b64' }))));
  }
  if (spec.columns === 'as-sent' || (table === 'ordered' && !takesTable)) {
    refuseDataAsHeader(payload);
    return stack(spec, tensors);
  }
  if (tensors.length === 1 && (spec.name === '' || (anyName && !table))) return tensors[0]!;
  const couldStack = tensors.length > 1 && !takesTable && tensors.every(({ shape }) => isColumn(shape));
  throw badRequest(
    `the model takes one input, ${labelOf(spec.name)}, but got ${namesOf(tensors)}. ` +
      (couldStack
        ? "Named values have no order, so set `columns` on that input in the gateway's config, or send rows as lists"
        : 'Send it under that name'),
  );
}

/** Nothing checks a header against names here, so a file without one would silently lose its first row. */
export function refuseDataAsHeader({ form, inputs }: Payload): void {
  const isNumber = ({ name }: Tensor) => name !== '' && !Number.isNaN(Number(name.replace(',', '.')));
  if (form === 'csv' && inputs.every(isNumber) && !inputs.every(({ name }, at) => name === String(at))) {
    throw badRequest("the CSV's first line is read as its header, but it holds only numbers; add a header line");
  }
}

function stack(spec: InputSpec, columns: readonly Tensor[]): Tensor {
  const rows = columns[0]!.shape[0];
  const odd = columns.find(({ shape }) => !isColumn(shape) || shape[0] !== rows);
  if (odd) {
    throw badRequest(`column ${quote(odd.name)} has shape ${formatShape(odd.shape)}; each needs one value per row`);
  }
  const { datatype } = spec;
  const labelled = columns.map((column, at) => (column.name === '' ? { ...column, name: `column ${at + 1}` } : column));
  const typed = datatype ? labelled.map((column) => cast(column, datatype)) : labelled;
  const matrix = datatype ? stackColumns('', typed) : stackIfExact(typed);
  if (!matrix) throw badRequest(`the columns ${namesOf(columns)} differ in type, so they make no matrix`);
  return matrix;
}

function namesOf(items: readonly { readonly name: string }[]): string {
  return quoteAll(items.map(({ name }) => name));
}
