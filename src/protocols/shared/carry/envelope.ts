import { CLOSE_LIST, COMMA, OPEN_LIST } from '../../../codecs/json/ascii.js';
import { dig } from '../../../codecs/json/fields.js';
import { jsonRows } from '../../../codecs/json/json-rows.js';
import type { Writable } from '../../../codecs/json/write.js';
import { View, writeJson } from '../../../codecs/json/write.js';
import type { Json } from '../../../core/json.js';
import { isList, isObject } from '../../../core/json.js';
import type { Tensor } from '../../../core/tensor.js';

/** The keys that lead to a value in a JSON document. */
export type Keys = readonly string[];

/** The document with another value at these keys; with `undefined`, without one. */
export function replaced(json: Json, [key, ...rest]: Keys, value: Writable | undefined): Json {
  if (key === undefined) return value as Json;
  if (!isObject(json) || (rest.length > 0 && !json.has(key))) return json;
  const copy = new Map(json);
  if (rest.length === 0 && value === undefined) copy.delete(key);
  else copy.set(key, replaced(json.get(key) ?? null, rest, value));
  return copy;
}

/** Where a document has lists, going through objects only. */
export function listsIn(json: Json | undefined, at: Keys = []): Keys[] {
  if (isList(json)) return [at];
  return isObject(json) ? [...json].flatMap(([key, value]) => listsIn(value, [...at, key])) : [];
}

/** A JSON document as the text of the rows of some lists, and all that is around them. */
export function takeApart(json: Json, lists: readonly Keys[]): { rows: Tensor[]; envelope: Json } {
  return {
    rows: lists.map((keys) => jsonRows(JSON.stringify(keys), dig(json, ...keys)!)),
    envelope: lists.reduce((rest, keys) => replaced(rest, keys, []), json),
  };
}

export function putTogether(envelope: Json, rows: readonly Tensor[]): Buffer {
  return writeJson(rows.reduce((json, list) => replaced(json, JSON.parse(list.name), listOfTexts(list)), envelope));
}

/** Each text came out of a parsed list, so it is one whole value. */
function listOfTexts({ data }: Tensor): View {
  return new View((writer) => {
    writer.byte(OPEN_LIST);
    for (const [at, row] of (data as readonly Buffer[]).entries()) {
      if (at > 0) writer.byte(COMMA);
      const bytes = writer.reserve(row.length);
      writer.at += row.copy(bytes, writer.at);
    }
    writer.byte(CLOSE_LIST);
  });
}

/** The list under a key, or each member of the object there. */
export function columnsAt(json: Json, key: string): Keys[] {
  const value = dig(json, key);
  return isObject(value) ? Array.from(value.keys(), (name) => [key, name]) : [[key]];
}

export function isWithin(keys: Keys, places: readonly Keys[]): boolean {
  return places.some((place) => place.every((key, at) => key === keys[at]));
}
