import { inspect } from 'node:util';
import { POISON } from './cases.js';
import { fromLists, isLone } from './columns.js';
import { stringify } from './json.js';

/**
 * A cell as its declared type has it, or an error. An integer has to be spelled as one, and a float as one.
 * A missing float is NaN.
 */
function typedCell({ name, datatype, contentType }, cell) {
  const isText = typeof cell === 'string' || Buffer.isBuffer(cell);
  if (contentType === 'base64' && Buffer.isBuffer(cell)) return cell;
  if (datatype === 'BYTES' && !contentType && (isText || cell === null)) return cell?.toString() ?? null;
  if (datatype === 'BOOL' && typeof cell === 'boolean') return cell;
  if (/INT64/.test(datatype) && typeof cell === 'bigint') return cell;
  if (datatype === 'INT32' && typeof cell === 'bigint' && cell === BigInt.asIntN(32, cell)) return cell;
  if (datatype.startsWith('FP') && (typeof cell === 'number' || cell === null)) {
    return datatype === 'FP32' ? Math.fround(cell ?? Number.NaN) : (cell ?? Number.NaN);
  }
  throw new Error(`${name} holds ${inspect(cell)}, which is no ${datatype}`);
}

/** The rows of each spec, in order: by name, or by position where `positional` allows it or there is only one. */
export function inOrder(specs, columns, positional) {
  const names = Object.keys(columns);
  if (names.length === specs.length) {
    if (specs.every(({ name }) => name in columns)) return specs.map(({ name }) => columns[name]);
    if (positional || specs.length === 1) return Object.values(columns);
  }
  throw new Error(`expected ${specs.map(({ name }) => name)}, but got ${inspect(columns, { depth: 4 })}`);
}

/** Changes each cell of each column by its spec. */
export function mapCells(specs, lists, change) {
  const each = (spec, value) => (Array.isArray(value) ? value.map((item) => each(spec, item)) : change(spec, value));
  return lists.map((rows, at) => each(specs[at], rows));
}

export const typed = (specs, lists) => mapCells(specs, lists, typedCell);

/** What a handler or a client does where its protocol has bytes only as base64 strings. */
export const fromBase64 = ({ contentType }, cell) =>
  contentType === 'base64' && typeof cell === 'string' ? Buffer.from(cell, 'base64') : cell;

/** What a handler does with cells that reach it as text, as from CSV. */
export function fromText(spec, cell) {
  if (typeof cell !== 'string' || spec.datatype === 'BYTES') return fromBase64(spec, cell);
  if (spec.datatype === 'BOOL') return { true: true, false: false }[cell.toLowerCase()];
  return /INT/.test(spec.datatype) ? BigInt(cell) : Number(cell);
}

/** The model of one case, behind any server. `largestCallWith` has each row that it saw, as JSON. */
export function echoModel(kase) {
  const { inputs, outputs } = kase;
  const largestCallWith = new Map();
  function predict(columns, read = (_, cell) => cell) {
    const table = kase.table && isLone(columns) ? fromLists(Object.values(columns)[0]) : columns;
    const lists = mapCells(inputs, inOrder(inputs, table, '0' in table), read);
    const seen = typed(inputs, lists);
    for (const row of seen[0].keys()) {
      const key = stringify(seen.map((list) => list[row]));
      largestCallWith.set(key, Math.max(seen[0].length, largestCallWith.get(key) ?? 0));
    }
    // Like MLflow, it quotes its whole input.
    if (seen.flat(2).includes(POISON)) throw new Error(`cannot score ${seen.flat(2).join(' ')}`);
    // A missing float goes back as it came.
    const echoed = mapCells(inputs, lists, (spec, cell) => (cell === null ? null : typedCell(spec, cell)));
    return Object.fromEntries(outputs.map(({ name }, at) => [name, echoed[at]]));
  }
  return { ...kase, largestCallWith, predict };
}
