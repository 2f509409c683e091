import { badRequest, quoteAll } from '../../core/errors.js';
import { isObject, itemsOf, type Json, JsonNumber, type JsonObject } from '../../core/json.js';
import { MAX_RANK } from '../../core/tensor.js';

// Readers for the fields of a parsed body. `where` names the field in the error. An optional field may also be null.

export function objectAt(json: Json | undefined, where: string): JsonObject {
  if (!isObject(json)) throw wrongField(json, where, 'a JSON object');
  return json;
}

export function listAt(json: Json | undefined, where: string): readonly Json[] {
  const items = itemsOf(json);
  if (!items) throw wrongField(json, where, 'a list');
  return items;
}

export function stringAt(json: Json | undefined, where: string): string {
  if (typeof json !== 'string') throw wrongField(json, where, 'a string');
  return json;
}

export function booleanAt(json: Json | undefined, where: string): boolean {
  if (typeof json !== 'boolean') throw wrongField(json, where, 'true or false');
  return json;
}

export function countAt(json: Json | undefined, where: string): number {
  const count = integerAt(json, where);
  if (count < 1) throw wrongField(json, where, 'at least 1');
  return count;
}

/** Makes a reader of one of these words, in any case. */
export function oneOf<Word extends string>(...words: readonly Word[]): (json: Json | undefined, where: string) => Word {
  return (json, where) => {
    const word = words.find((each) => typeof json === 'string' && each === json.toLowerCase());
    if (word === undefined) throw wrongField(json, where, `one of ${quoteAll(words)}`);
    return word;
  };
}

/** An optional field of an object. */
export function field<T>(
  object: JsonObject | undefined,
  key: string,
  read: (json: Json, where: string) => T,
): T | undefined {
  return optional(read, object?.get(key), `"${key}"`);
}

/** A name or a version, which Python programs often write as a number. */
export function labelAt(json: Json | undefined, where: string): string {
  return json instanceof JsonNumber ? json.text : stringAt(json, where);
}

export function integerAt(json: Json | undefined, where: string): number {
  if (!(json instanceof JsonNumber) || !Number.isSafeInteger(json.value)) throw wrongField(json, where, 'an integer');
  return json.value;
}

export function shapeAt(json: Json | undefined, where: string): number[] {
  const sizes = listAt(json, where);
  if (sizes.length > MAX_RANK) throw badRequest(`${where} has ${sizes.length} dimensions; at most ${MAX_RANK}`);
  return sizes.map((size) => integerAt(size, `each size in ${where}`));
}

export function optional<T>(
  read: (json: Json, where: string) => T,
  json: Json | undefined,
  where: string,
): T | undefined {
  return json === undefined || json === null ? undefined : read(json, where);
}

/** The object less some keys, or undefined if nothing is left. */
export function without(object: JsonObject | undefined, ...keys: string[]): JsonObject | undefined {
  if (!object) return undefined;
  const rest = new Map(object);
  for (const key of keys) rest.delete(key);
  return rest.size > 0 ? rest : undefined;
}

/** The value at a path of keys, if every step is an object. */
export function dig(json: Json | undefined, ...keys: string[]): Json | undefined {
  return keys.reduce<Json | undefined>((value, key) => (isObject(value) ? value.get(key) : undefined), json);
}

function wrongField(json: Json | undefined, where: string, expected: string): Error {
  return badRequest(
    json === undefined ? `${where} is missing; it must be ${expected}` : `${where} must be ${expected}`,
  );
}
