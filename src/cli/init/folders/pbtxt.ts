import { readFileSync } from 'node:fs';
import { quote } from '../../../core/errors.js';

// Protobuf's text format, read without a schema. Each field knows its line, and whether anything has asked for it.

const TOKEN = /\s+|#.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[\w.+-]+|\S/g;
const CLOSERS: Readonly<Record<string, string>> = { '{': '}', '<': '>' };
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t' };
const MAX_DEPTH = 32;

interface Token {
  readonly text: string;
  readonly line: number;
}

export class Field {
  #isRead = false;

  constructor(
    readonly name: string,
    /** `file:line`. */
    readonly place: string,
    private readonly value: string | readonly Field[],
  ) {}

  /** Something to tell the user about this field. */
  remark(text: string): string {
    return `${this.place}: ${text}`;
  }

  error(text: string): Error {
    return new Error(this.remark(text));
  }

  get text(): string {
    if (typeof this.value !== 'string') throw this.error(`${this.name} has to be a value, not a message`);
    return this.value;
  }

  get integer(): number {
    if (!/^(-?\d{1,15}|0x[\da-f]{1,12})$/i.test(this.text))
      throw this.error(`${this.name} has to be a whole number, not ${quote(this.text)}`);
    return Number(this.text);
  }

  get isTrue(): boolean {
    if (!/^(true|false|[tf01])$/i.test(this.text)) throw this.error(`${this.name} has to be true or false`);
    return /^[t1]/i.test(this.text);
  }

  all(name: string): Field[] {
    if (typeof this.value === 'string') throw this.error(`${this.name} has to be a message in { }`);
    const found = this.value.filter((field) => field.name === name);
    for (const field of found) field.#isRead = true;
    return found;
  }

  one(name: string): Field | undefined {
    const [first, second] = this.all(name);
    if (second) throw second.error(`${name} is given twice`);
    return first;
  }

  required(name: string): Field {
    const field = this.one(name);
    if (!field) throw this.error(`${this.name} has no ${name}`);
    return field;
  }

  /** The entries of a map. */
  entries(name: string): [key: Field, value: Field][] {
    return this.all(name).map((entry) => [entry.required('key'), entry.required('value')]);
  }

  /** The fields within it that nothing has asked for, however deep. */
  unread(): Field[] {
    return typeof this.value === 'string'
      ? []
      : this.value.flatMap((field) => (field.#isRead ? field.unread() : field));
  }
}

export function readPbtxt(file: string): Field {
  let line = 1;
  const tokens: Token[] = [];
  for (const [text] of new TextDecoder().decode(readFileSync(file)).matchAll(TOKEN)) {
    if (!/^[\s#]/.test(text)) tokens.push({ text, line });
    line += text.split('\n').length - 1;
  }
  const end = { text: '', line: tokens.at(-1)?.line ?? 1 };
  let at = 0;
  const peek = () => tokens[at] ?? end;
  const skip = (...texts: string[]) => texts.includes(peek().text) && ++at > 0;
  const expected = (what: string) =>
    new Error(`${file}:${peek().line}: expected ${what}, but found ${peek() === end ? 'the end' : quote(peek().text)}`);

  function message(closer: string, depth: number): Field[] {
    const fields: Field[] = [];
    while (!skip(closer)) {
      const name = peek();
      if (!/^[a-z_]\w*$/i.test(name.text)) throw expected(closer ? `a field or ${closer}` : 'a field');
      at++;
      skip(':');
      if (!skip('[')) fields.push(field(name, name.line, depth));
      else {
        for (let isFirst = true; !skip(']'); isFirst = false) {
          if (!isFirst && !skip(',')) throw expected(', or ]');
          fields.push(field(name, peek().line, depth));
        }
      }
      skip(',', ';');
    }
    return fields;
  }

  function field({ text: name }: Token, line: number, depth: number): Field {
    const { text } = peek();
    const isMessage = Object.hasOwn(CLOSERS, text) && depth < MAX_DEPTH;
    if (!isMessage && !/^([\w.+-]|["'].)/.test(text)) throw expected(`a value for ${name}`);
    at++;
    let value = isMessage ? message(CLOSERS[text]!, depth + 1) : unquoted(text);
    // Strings that follow each other are one.
    while (/^["']/.test(text) && /^["']./.test(peek().text)) value += unquoted(tokens[at++]!.text);
    return new Field(name, `${file}:${line}`, value);
  }

  return new Field('the config', `${file}:1`, message('', 0));
}

function unquoted(token: string): string {
  return /^["']/.test(token) ? token.slice(1, -1).replace(/\\(.)/g, (_, letter) => ESCAPES[letter] ?? letter) : token;
}
