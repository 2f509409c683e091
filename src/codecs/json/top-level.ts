import { badRequest, quote } from '../../core/errors.js';
import { parseJson } from './read.js';

const [QUOTE, BACKSLASH, COLON] = Buffer.from('"\\:') as unknown as [number, number, number];
const OPENERS = Buffer.from('{[');
const CLOSERS = Buffer.from('}]');

/** Where a string stands in JSON text, quotes included. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/**
 * Finds the string under a key of a JSON object without building the rest, which may be huge. Servers differ on which
 * of two such keys counts, and some ignore case, so a second one is refused.
 */
export function stringUnder(json: Buffer, key: string): (Span & { readonly text: string }) | undefined {
  let found: (Span & { text: string }) | undefined;
  let isSeen = false;
  let depth = 0;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at]!;
    if (byte === OPENERS[0] || byte === OPENERS[1]) depth++;
    else if (byte === CLOSERS[0] || byte === CLOSERS[1]) depth--;
    else if (byte === QUOTE) {
      const name = stringAt(json, at);
      at = name.end - 1;
      const colon = pastSpace(json, name.end);
      // An escape takes six bytes at most.
      if (depth !== 1 || json[colon] !== COLON || name.end - name.start > 6 * key.length + 2) continue;
      if (textOf(json, name).toLowerCase() !== key) continue;
      if (isSeen) throw badRequest(`the body has ${quote(key)} twice`);
      isSeen = true;
      const start = pastSpace(json, colon + 1);
      const value = json[start] === QUOTE ? stringAt(json, start) : undefined;
      found = value && { text: textOf(json, value), ...value };
    }
  }
  return found;
}

function stringAt(json: Buffer, start: number): Span {
  for (let end = json.indexOf(QUOTE, start + 1); end >= 0; end = json.indexOf(QUOTE, end + 1)) {
    let before = end - 1;
    while (json[before] === BACKSLASH) before--;
    if ((end - before) % 2 === 1) return { start, end: end + 1 };
  }
  return { start, end: json.length };
}

function pastSpace(json: Buffer, start: number): number {
  let at = start;
  while (json[at]! <= 0x20) at++;
  return at;
}

function textOf(json: Buffer, { start, end }: Span): string {
  return parseJson(json.subarray(start, end)) as string;
}
