import { records } from '../../codecs/json/from-tensor.js';
import { parseJson } from '../../codecs/json/read.js';
import { jsonRows } from '../../codecs/json/to-tensor.js';
import { writeJson } from '../../codecs/json/write.js';
import { cast } from '../../core/cast.js';
import { badRequest, GatewayError, quote, quoteAll } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import { commonRows } from '../../core/rows.js';
import type { InputSpec, Signature } from '../../core/signature.js';
import { isColumn, splitColumns, stackColumns, stackIfExact } from '../../core/table.js';
import { formatShape, JSON_ROWS, labelOf, type Tensor } from '../../core/tensor.js';
import { defaultTensor } from './defaults.js';
import { type Finder, finderOf, loosely, namesOf, namesTakenBy } from './names.js';

export type Match = readonly [InputSpec, Tensor];

/** Finds each declared input among the tensors sent: by name, by position, or made up of a table's columns. */
export function matchInputs(payload: Payload, signature: Signature): Match[] {
  const { inputs: specs } = signature;
  if (specs.every((spec) => spec.default === undefined && !spec.optional)) return match(payload, signature);
  // What may be left out, and is, must not stand in the way of telling which inputs the rest are.
  const find = finderOf(payload, specs);
  const mayLack = (spec: InputSpec) => spec.optional || (spec.default !== undefined && spec.columns === undefined);
  const isOneEach =
    payload.inputs.length === specs.length && (!payload.table || specs.every(({ shape }) => !shape || isColumn(shape)));
  const isByPosition = payload.inputs.every(({ name }) => name === '') && (isOneEach || signature.table);
  const given = specs.filter((spec) => !mayLack(spec) || isByPosition || [spec.name, ...namesTakenBy(spec)].some(find));
  refuseLookalikes(payload, specs, find);
  const matches = match(payload, given.length > 0 ? { ...signature, inputs: given } : signature, specs);
  const rows = matches.find(([{ shape }]) => !shape || shape[0] === -1)?.[1].shape[0] ?? 1;
  return specs.flatMap((spec): Match[] => {
    const found = matches.find(([other]) => other === spec);
    if (found) return [found];
    return spec.default === undefined ? [] : [[spec, defaultTensor(spec, spec.name, rows)]];
  });
}

/** A default would quietly take the place of a value whose name is only spelled differently. */
function refuseLookalikes({ inputs }: Payload, specs: readonly InputSpec[], find: Finder): void {
  const declared = specs.flatMap(namesTakenBy);
  const filled = specs.flatMap((spec) => (spec.default === undefined ? [] : namesTakenBy(spec)));
  for (const name of filled.filter((each) => !find(each))) {
    const sent = inputs.find((input) => loosely(input.name) === loosely(name) && !declared.includes(input.name));
    if (sent) throw badRequest(`got ${quote(sent.name)}, but the model takes ${quote(name)}; rename it`);
  }
}

/** `all` has the inputs that were left out too. */
function match(payload: Payload, signature: Signature, all = signature.inputs): Match[] {
  const { inputs: specs } = signature;
  if (payload.inputs.length === 0) return byName(payload, signature, () => undefined, all);
  const tensors = isNumbered(payload, specs) ? payload.inputs.map((input) => ({ ...input, name: '' })) : payload.inputs;
  const required = specs.length === 1 ? specs : specs.filter((spec) => !spec.optional);
  const lone = required.length === 1 ? required[0] : undefined;

  if (tensors.every(({ name }) => name === '')) {
    if (lone && payload.table && tensors.length !== specs.length) return [[lone, stack(lone, tensors)]];
    if (lone && tensors.length === 1 && !(signature.table && specs.length > 1)) return [[lone, tensors[0]!]];
    return byPosition(tensors, signature);
  }
  const find = finderOf(payload, specs);
  if (specs.length === 1 && !Array.isArray(lone!.columns) && !sentWhole(lone!, payload, find)) {
    return [[lone!, wholePayload(lone!, payload, signature)]];
  }
  if (specs.length > 1 && specs.every(({ name }) => name === '')) return byPosition(tensors, signature);
  return byName(payload, signature, find, all);
}

/** pandas labels a bare matrix's columns 0, 1, 2 and so on, which for a model that names its own is only their order. */
function isNumbered({ inputs, table }: Payload, specs: readonly InputSpec[]): boolean {
  if (table !== 'ordered' || inputs.length < 2 || !inputs.every(({ name }, at) => name === String(at))) return false;
  const declared = specs.flatMap(namesTakenBy);
  return declared.length === inputs.length && !declared.some((name) => /^\d+$/.test(name));
}

/** The tensor under an input's name, unless that is only one of the columns that make up the input. */
function sentWhole(spec: InputSpec, { inputs, table }: Payload, find: Finder): Tensor | undefined {
  const { name, columns, shape } = spec;
  const tensor = find(name);
  if (!tensor || !isColumn(tensor.shape)) return tensor;
  if (typeof columns === 'object') return columns.some((column) => find(column) === tensor) ? undefined : tensor;
  const isMatrix = columns === 'as-sent' || (table && shape?.length === 2 && !isColumn(shape));
  return isMatrix && inputs.length > 1 ? undefined : tensor;
}

function byPosition(tensors: readonly Tensor[], { inputs: specs, table }: Signature): Match[] {
  const takesColumns = table || specs.every(({ shape }) => shape && shape[0] === -1 && isColumn(shape));
  const parts = tensors.length === 1 && takesColumns ? splitColumns(tensors[0]!) : tensors;
  if (parts?.length === specs.length) return specs.map((spec, at) => [spec, parts[at]!]);
  if (takesColumns && parts && (table || tensors.length === 1)) {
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

function byName(payload: Payload, signature: Signature, find: Finder, all: readonly InputSpec[]): Match[] {
  const { inputs: specs, anyName, extraColumns } = signature;
  const { inputs: tensors } = payload;
  // Defaults fill the gaps in what was sent. They never replace all of it.
  const isRecognised = tensors.length === 0 || specs.some((spec) => [spec.name, ...namesTakenBy(spec)].some(find));
  const unused = new Set(tensors);
  const missing: string[] = [];
  const take = (tensor: Tensor): Tensor => {
    unused.delete(tensor);
    return tensor;
  };
  const matches = specs.flatMap((spec): Match[] => {
    const names = namesTakenBy(spec);
    const whole = typeof spec.columns === 'object' ? sentWhole(spec, payload, find) : find(spec.name);
    if (whole) return [[spec, take(whole)]];
    const fills = isRecognised && spec.default !== undefined && typeof spec.columns === 'object';
    const columns = names.map(
      (name) => find(name) ?? (fills ? defaultTensor(spec, name, tensors[0]?.shape[0] ?? 1) : undefined),
    );
    if (columns.every((column) => column !== undefined)) return [[spec, stack(spec, columns.map(take))]];
    if (anyName && specs.length === 1 && tensors.length === 1 && !payload.table) return [[spec, take(tensors[0]!)]];
    // An optional input may be left out, but not in part.
    if (!(spec.optional || (isRecognised && spec.default !== undefined)) || columns.some(Boolean))
      missing.push(...names.filter((_, at) => !columns[at]));
    return [];
  });
  const kind = payload.table ? 'column' : 'input';
  if (missing.length > 0) {
    const hint = specs.length === 1 && !missing.includes(specs[0]!.name) ? `, or all as ${namesOf(specs)}` : '';
    throw badRequest(
      `missing ${kind} ${quoteAll(missing)}; got ${namesOf(tensors) || 'none'}. Send each by name${hint}`,
    );
  }
  if (unused.size > 0 && (extraColumns ? extraColumns === 'refuse' : !payload.ignoreExtraInputs)) {
    const message = `unknown ${kind} ${namesOf([...unused])}; the model takes ${quoteAll(all.flatMap(namesTakenBy))}`;
    throw new GatewayError('bad_request', message, { final: extraColumns === 'refuse' });
  }
  return matches;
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
