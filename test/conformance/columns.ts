import { isRecord, mapValues } from './json.js';

// Clients and servers here exchange "columns": an object with a list of rows per name. A lone unnamed one is ''.

export const rowCount = (columns) => Object.values(columns)[0].length;

export const isLone = (columns) => Object.keys(columns).length === 1;

/** A lone column without its name; several as they are. */
export const bare = (columns) => (isLone(columns) ? Object.values(columns)[0] : columns);

export const toRecords = (columns) =>
  Array.from({ length: rowCount(columns) }, (_, row) => mapValues(columns, (rows) => rows[row]));

/** A value per row for a lone column, and an object per row for several. */
export const toRows = (columns) => (isLone(columns) ? bare(columns) : toRecords(columns));

export const toLists = (columns) => toRecords(columns).map(Object.values);

export function fromRows(rows) {
  if (!Array.isArray(rows)) throw new Error(`expected a list of rows, not ${typeof rows}`);
  return isRecord(rows[0]) ? mapValues(rows[0], (_, name) => rows.map((row) => row[name])) : { '': rows };
}

export const fromItem = (item) => fromRows([item]);

/** Rows, or an object of whole columns. */
export const fromValue = (value) => (isRecord(value) ? value : fromRows(value));

export const fromLists = (lists, names = [...lists[0].keys()]) =>
  Object.fromEntries(names.map((name, at) => [name, lists.map((list) => list[at])]));

export const shapeOf = (value) => (Array.isArray(value) ? [value.length, ...shapeOf(value[0])] : []);

export function nest(flat, shape) {
  const [rows, ...rest] = shape.map(Number);
  if (flat.length !== rest.reduce((a, b) => a * b, rows ?? 1)) throw new Error('the shape disagrees with the data');
  if (rows === undefined) return flat[0];
  const size = flat.length / rows;
  return Array.from({ length: rows }, (_, row) => nest(flat.slice(row * size, (row + 1) * size), rest));
}
