import type { Json } from '../../core/json.js';
import { isObject, itemsOf, JsonNumber } from '../../core/json.js';

/** A float, a whole number, or anything else as text. */
export type Leaf = number | bigint | string;

/** A value as a flat list, in which two that are alike but for their numbers and the order of their keys line up. */
export function jsonLeaves(json: Json): Leaf[] {
  if (json instanceof JsonNumber) return [json.isInteger ? BigInt(json.text) : json.value];
  if (isObject(json))
    return ['{', ...[...json.keys()].sort().flatMap((key) => [key, ...jsonLeaves(json.get(key)!)]), '}'];
  const items = itemsOf(json);
  return items ? ['[', ...items.flatMap(jsonLeaves), ']'] : [JSON.stringify(json)];
}
