/** A number as it was spelled. `JSON.parse` would round a 64-bit integer, and refuse NaN. */
export class Numeral {
  constructor(readonly text: string) {}
}

/** Objects are Maps, which keep keys such as `10` and `2` in their order. */
export type Json = null | boolean | string | Numeral | Json[] | Map<string, Json>;

const NUMBER = /^(NaN|-?Infinity|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?)$/;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+-]+|\S/g;
const LINE_WIDTH = 56;

/** Undefined for text that is not JSON. */
export function parse(text: string): Json | undefined {
  const result = read(text);
  return 'json' in result ? result.json : undefined;
}

/** Where a text stops being JSON, in words; undefined if it is JSON. */
export function flawOf(text: string): string | undefined {
  const result = read(text);
  if ('json' in result) return undefined;
  const token = [...text.matchAll(TOKEN)][result.at];
  const lines = text.slice(0, token?.index ?? text.trimEnd().length).split('\n');
  const what = token ? `${token[0].slice(0, 20)} is out of place` : 'it ends too soon';
  return `This is not JSON: at line ${lines.length}, column ${lines.at(-1)!.length + 1}, ${what}.`;
}

/** The value, or else the number of the token at fault. */
function read(text: string): { json: Json } | { at: number } {
  const tokens: readonly string[] = text.match(TOKEN) ?? [];
  let at = 0;
  const skip = (token: string): boolean => tokens[at] === token && ++at > 0;

  function sequence<Item>(close: string, item: () => Item): Item[] {
    const items: Item[] = [];
    while (!skip(close)) {
      if (items.length > 0 && !skip(',')) throw new SyntaxError();
      items.push(item());
    }
    return items;
  }

  function field(): [string, Json] {
    const key = tokens[at]?.startsWith('"') ? value() : undefined;
    if (typeof key !== 'string' || !skip(':')) throw new SyntaxError();
    return [key, value()];
  }

  function value(): Json {
    if (skip('[')) return sequence(']', value);
    if (skip('{')) return new Map(sequence('}', field));
    const token = tokens[at] ?? '';
    const json = NUMBER.test(token) ? new Numeral(token) : (JSON.parse(token) as string | boolean | null);
    at++;
    return json;
  }

  try {
    const json = value();
    return at === tokens.length ? { json } : { at };
  } catch {
    return { at };
  }
}

/** Indented for reading. Short values and lists of numbers stay on one line. */
export function pretty(json: Json, indent = ''): string {
  if (json instanceof Numeral) return json.text;
  if (json === null || typeof json !== 'object') return JSON.stringify(json);
  const inner = `${indent}  `;
  const isList = Array.isArray(json);
  const parts = isList
    ? json.map((item) => pretty(item, inner))
    : [...json].map(([key, item]) => `${JSON.stringify(key)}: ${pretty(item, inner)}`);
  const [open, close] = isList ? '[]' : '{}';
  const line = open + parts.join(', ') + close;
  if (line.length <= LINE_WIDTH || (isList && json.every((item) => item instanceof Numeral))) return line;
  return `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${close}`;
}

/** Indents text that is JSON, and leaves any other as it is. */
export function prettyText(text: string): string {
  const json = parse(text);
  return json === undefined ? text : pretty(json);
}
