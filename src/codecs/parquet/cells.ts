import { isUtf8 } from 'node:buffer';
import type { SchemaElement, SchemaTree } from 'hyparquet';
import { isListLike, isMapLike } from 'hyparquet/src/schema.js';
import { JsonNumber } from '../../core/json.js';
import { jsonText, type Writable } from '../json/write.js';

// Decimals and nested values as JSON. The library would make doubles of the first, and lose some keys of a map.

type Struct = Record<string, unknown>;

export const asBuffer = (bytes: Uint8Array | undefined) =>
  bytes && Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export function isDecimal({ converted_type, logical_type }: SchemaElement): boolean {
  return converted_type === 'DECIMAL' || logical_type?.type === 'DECIMAL';
}

/** As the library is to see it, so that it gives a decimal's unscaled integer and a map's entries. */
export function unannotated(element: SchemaElement): SchemaElement {
  const isOurs = isDecimal(element) || element.converted_type === 'MAP';
  return isOurs ? { ...element, converted_type: undefined, logical_type: undefined } : element;
}

/** `isItem` says that the value is one of a repeated node's. */
export function cellOf(node: SchemaTree, value: unknown, isItem = false): Writable {
  const { element, children } = node;
  const [only] = children;
  if (value === undefined || value === null) return null;
  if (element.repetition_type === 'REPEATED' && !isItem)
    return Array.from(value as unknown[], (item) => cellOf(node, item, true));
  if (!only || element.logical_type?.type === 'VARIANT')
    return isDecimal(element) ? decimalOf(value, element.scale ?? 0) : writableOf(value);
  if (isListLike(node))
    return Array.from(value as unknown[], (item) => cellOf(only.children[0] ?? only, item, !only.children[0]));
  const fields = children.map(
    (child) => [child.element.name, cellOf(child, (value as Struct)[child.element.name])] as const,
  );
  return isMapLike(node) ? mapOf(fields[0]![1] as Map<string, Writable>[]) : new Map(fields);
}

/** An object, unless a key comes twice. Then it stays a list of entries. */
function mapOf(entries: readonly Map<string, Writable>[]): Writable {
  const pairs = entries.map((entry) => {
    const [key, value] = entry.values();
    return [typeof key === 'string' ? key : jsonText(key!), value!] as const;
  });
  const map = new Map(pairs);
  return map.size === entries.length ? map : entries;
}

function decimalOf(value: unknown, scale: number): Writable {
  const bytes = value instanceof Uint8Array ? asBuffer(value) : undefined;
  const whole = bytes
    ? BigInt.asIntN(8 * bytes.length, BigInt(`0x0${bytes.toString('hex')}`))
    : BigInt(value as bigint);
  const digits = String(whole < 0n ? -whole : whole).padStart(scale + 1, '0');
  const text = scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return new JsonNumber(whole < 0n ? `-${text}` : text);
}

function writableOf(value: unknown): Writable {
  if (value === undefined || value === null || typeof value !== 'object') return (value ?? null) as Writable;
  if (value instanceof Uint8Array)
    return isUtf8(value) ? asBuffer(value)!.toString() : { b64: asBuffer(value)!.toString('base64') };
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, writableOf);
  return new Map(Object.entries(value).map(([key, each]) => [key, writableOf(each)]));
}
