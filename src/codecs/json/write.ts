import { badRequest, quote } from '../../core/errors.js';
import { type Json, JsonNumber } from '../../core/json.js';
import { positionOf } from '../../core/tensor.js';
import { CLOSE_LIST, CLOSE_OBJECT, COLON, COMMA, OPEN_LIST, OPEN_OBJECT, SPACE, UPPER_I, UPPER_N } from './ascii.js';
import { Output } from './output.js';
import { PackedNumbers } from './packed.js';

export type Writable =
  | Json
  | number
  | bigint
  | View
  | readonly Writable[]
  | ReadonlyMap<string, Writable | undefined>
  | { readonly [key: string]: Writable | undefined };

export interface WriteOptions {
  /** How NaN and the infinities are written: as those words (the default), as null, as strings, or not at all. */
  readonly nonFinite?: 'bare' | 'null' | 'quoted' | 'refuse';
}

/** A value that writes itself when its turn comes, so that no tree is built for it. */
export class View {
  constructor(readonly writeTo: (writer: Writer) => void) {}
}

/** Compact JSON. Fields that are undefined are left out. */
export function writeJson(value: Writable, options?: WriteOptions): Buffer {
  const writer = new Writer(options?.nonFinite);
  writer.value(value);
  return writer.toBuffer();
}

export function jsonText(value: Writable): string {
  const writer = new Writer();
  writer.value(value);
  return writer.toText();
}

export class Writer extends Output {
  readonly #nonFinite: WriteOptions['nonFinite'];
  /** The keys and indices that lead to the value in hand. */
  readonly #path: (string | number)[] = [];

  constructor(nonFinite: WriteOptions['nonFinite'] = 'bare') {
    super();
    this.#nonFinite = nonFinite;
  }

  value(value: Writable): void {
    if (typeof value === 'string') this.string(value);
    else if (typeof value === 'number') this.#token(Object.is(value, -0) ? '-0.0' : String(value));
    else if (typeof value !== 'object' || value === null) this.ascii(String(value ?? null));
    else if (Array.isArray(value)) this.#list(value);
    else if (value instanceof View) value.writeTo(this);
    else if (value instanceof JsonNumber) this.#token(value.text);
    else if (value instanceof PackedNumbers) this.#packed(value);
    else this.#object(value as ReadonlyMap<string, Writable> | Record<string, Writable>);
  }

  /** Writes `NaN`, `Infinity` or `-Infinity` as the options say. */
  nonFinite(word: string, position: () => string): void {
    if (this.#nonFinite === 'refuse') {
      throw badRequest(`${position()} is ${word}, which this protocol's JSON cannot carry; send a finite number`);
    }
    if (this.#nonFinite === 'quoted') this.string(word);
    else this.ascii(this.#nonFinite === 'null' ? 'null' : word);
  }

  #token(text: string): void {
    if (text !== 'NaN' && text !== 'Infinity' && text !== '-Infinity') this.ascii(text);
    else this.nonFinite(text, () => this.#position() || 'the value');
  }

  #position(): string {
    const steps = this.#path.map((step, index) => {
      if (typeof step === 'number') return `[${step}]`;
      return index === 0 ? quote(step) : `[${quote(step)}]`;
    });
    return steps.join('');
  }

  #list(items: readonly Writable[]): void {
    this.byte(OPEN_LIST);
    for (let index = 0; index < items.length; index++) {
      if (index > 0) this.byte(COMMA);
      this.#child(index, items[index]!);
    }
    this.byte(CLOSE_LIST);
  }

  #object(fields: ReadonlyMap<string, Writable> | Record<string, Writable>): void {
    this.byte(OPEN_OBJECT);
    const start = this.at;
    if (fields instanceof Map) for (const [key, value] of fields) this.#field(key, value, start);
    else for (const key of Object.keys(fields)) this.#field(key, (fields as Record<string, Writable>)[key], start);
    this.byte(CLOSE_OBJECT);
  }

  #field(key: string, value: Writable | undefined, objectStart: number): void {
    if (value === undefined) return;
    if (this.at > objectStart) this.byte(COMMA);
    this.string(key);
    this.byte(COLON);
    this.#child(key, value);
  }

  #child(step: string | number, value: Writable): void {
    this.#path.push(step);
    this.value(value);
    this.#path.pop();
  }

  /** Copies the source text without its white space. */
  #packed(list: PackedNumbers): void {
    const source = list.source.bytes;
    const bare = this.#nonFinite === 'bare';
    let bytes = this.reserve(list.end - list.start);
    let { at } = this;
    let index = 0;
    for (let from = list.start; from < list.end; from++) {
      const byte = source[from]!;
      if (byte === COMMA) index++;
      if (bare || (byte !== UPPER_N && byte !== UPPER_I)) {
        if (byte > SPACE) bytes[at++] = byte;
        continue;
      }
      const word = String(list.source.values[list.offset + index]);
      const signLength = Number(word.startsWith('-'));
      this.at = at - signLength;
      this.#packedWord(word, list, index);
      from += word.length - signLength - 1;
      bytes = this.reserve(list.end - from);
      at = this.at;
    }
    this.at = at;
  }

  #packedWord(word: string, list: PackedNumbers, index: number): void {
    this.nonFinite(word, () => this.#position() + positionOf('', list.shape, index).replace('element ', ''));
  }
}
