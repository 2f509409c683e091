import { quote } from '../../core/errors.js';
import { type Json, JsonNumber, type JsonObject } from '../../core/json.js';
import { spend } from '../../core/memory/meter.js';
import {
  CLOSE_LIST,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  isDigit,
  MINUS,
  OPEN_LIST,
  OPEN_OBJECT,
  QUOTE,
  spells,
  UPPER_I,
  UPPER_N,
} from './ascii.js';
import { MAX_DEPTH } from './limits.js';
import { PackedNumbers, type Source } from './packed.js';
import { type NumberSink, readNumbers } from './read-number.js';
import { readPlain } from './read-plain.js';
import { END, invalidJson, Scanner } from './scanner.js';

/** Reads what JSON.parse reads, and also NaN, Infinity, -Infinity and a byte-order mark. A repeated key is refused. */
export function parseJson(bytes: Buffer): Json {
  const start = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0;
  if (bytes.length > SMALL_BYTES) return new Reader(bytes, start, NO_VALUES, 0).document();
  // A number takes two bytes with its comma and is read at most twice, so this much room always suffices.
  if (pooled + bytes.length > POOL_SIZE) {
    pool = new Float64Array(POOL_SIZE);
    pooled = 0;
  }
  const reader = new Reader(bytes, start, pool, pooled);
  const json = reader.document();
  pooled = reader.count;
  return json;
}

/** Making a typed array costs as much as reading a small document, so those share one. Tensors get copies. */
const POOL_SIZE = 2048;
const SMALL_BYTES = 1024;
let pool = new Float64Array(POOL_SIZE);
let pooled = 0;
const NO_VALUES = new Float64Array(0);

/** Where the fast lane gets nowhere it rests for this many bytes, so that text of another style pays little for it. */
const REST_BYTES = 2048;
/** The general reader hands back after this many numbers, so that one odd token does not slow the rest of its list. */
const GENERAL_RUN = 64;
/** The fast lane drops a list that it cannot finish, so it takes only short ones whole. Long ones repay a call each. */
const MAX_PLAIN_WIDTH = 32;

/** A value outside a packed list is an object, however short its text. A Map or a list costs several of those. */
const VALUE_BYTES = 64;
const CONTAINER_BYTES = 192;
/** In a longer document, equal keys are worth sharing. */
const SHARED_KEYS_FROM = 2 ** 16;
const MAX_SHARED_KEYS = 4096;

/** The shape of a nest of numbers. Neighbours of equal shape share one Extent, so `===` compares them. */
class Extent {
  #shape: readonly number[] | undefined;

  constructor(
    readonly size: number,
    /** Undefined where the items are numbers. */
    readonly inner: Extent | undefined,
  ) {}

  get shape(): readonly number[] {
    this.#shape ??= this.inner ? this.inner.shape.toSpliced(0, 0, this.size) : [this.size];
    return this.#shape;
  }
}

/** The latest Extent at each depth. */
const extents = new Array<Extent>(MAX_DEPTH + 1).fill(new Extent(0, undefined));

function startsNumber(byte: number): boolean {
  return isDigit(byte) || byte === MINUS || byte === UPPER_N || byte === UPPER_I;
}

class Reader extends Scanner implements NumberSink, Source {
  // Fields start with a value of their type, or V8 would check the type on every read.
  values: Float64Array = NO_VALUES;
  count = 0;
  spelling = 0;
  readonly words: DataView | undefined;
  readonly #keys: Map<string, string> | undefined;
  #plainFrom = 0;

  constructor(bytes: Buffer, at: number, values: Float64Array, count: number) {
    super(bytes, at);
    this.values = values;
    this.count = count;
    if (bytes.length > SMALL_BYTES) this.words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    if (at <= 3 && bytes.length > SHARED_KEYS_FROM) this.#keys = new Map();
  }

  document(): Json {
    const json = this.#value(0);
    if (this.peek() !== END) throw this.expected('the end of the text');
    return json;
  }

  unpack(start: number): readonly Json[] {
    const reader = new Reader(this.bytes, start + 1, NO_VALUES, 0);
    return reader.#restOfList([reader.#value(1)], 1);
  }

  /** `depth` counts the lists and objects around the value. */
  #value(depth: number): Json {
    spend(VALUE_BYTES);
    const byte = this.peek();
    if (byte === QUOTE) return this.string();
    if (byte === OPEN_LIST) return this.#list(depth + 1);
    if (byte === OPEN_OBJECT) return this.#object(depth + 1);
    if (startsNumber(byte)) {
      const start = this.at;
      this.#numbers(1);
      this.count--;
      return new JsonNumber(this.ascii(start, this.at));
    }
    if (this.#word('true')) return true;
    if (this.#word('false')) return false;
    if (this.#word('null')) return null;
    throw this.expected('a value');
  }

  #word(word: string): boolean {
    const found = spells(this.bytes, this.at, word);
    if (found) this.at += word.length;
    return found;
  }

  /** Reads numbers that come in a row, from one to `most`. */
  #numbers(most: number): void {
    if (this.count === this.values.length) this.#grow();
    const end = readNumbers(this.bytes, this.at, this, Math.min(this.count + most, this.values.length));
    if (end < 0) throw this.expected(~end === this.at ? 'a value' : 'a digit', ~end);
    this.at = end;
  }

  /** Tries the fast lane on numbers, or on lists of `width` numbers, and says whether it read any. */
  #plain(width: number): boolean {
    const { at, words } = this;
    if (words === undefined || at < this.#plainFrom || width > MAX_PLAIN_WIDTH) return false;
    const end = readPlain(words, width === 0 ? at : at + 1, this, width);
    if (end === 0) this.#plainFrom = at + REST_BYTES;
    else this.at = end;
    return end !== 0;
  }

  #grow(): void {
    // Once there are enough numbers to judge by, the rest of the text is taken to be as dense with them.
    const likelyLeft = Math.ceil((1.05 * this.count * (this.bytes.length - this.at)) / (this.at + 1));
    const room =
      this.count < 1024 ? this.count + 8 : Math.max(this.count >>> 1, Math.min(likelyLeft, this.count * 256));
    spend(8 * (this.count + room));
    const values = new Float64Array(this.count + room);
    values.set(this.values);
    this.values = values;
  }

  #enter(depth: number): void {
    if (depth > MAX_DEPTH) throw invalidJson(this.at, `expected at most ${MAX_DEPTH} levels of lists and objects`);
    this.at++;
  }

  /** Moves past the comma or the `close` after an item, and says whether another item follows. */
  #more(close: number): boolean {
    const byte = this.peek();
    if (byte !== COMMA && byte !== close) throw this.expected(`"," or "${String.fromCharCode(close)}"`);
    this.at++;
    return byte === COMMA;
  }

  #object(depth: number): JsonObject {
    this.#enter(depth);
    spend(CONTAINER_BYTES);
    const object = new Map<string, Json>();
    if (this.peek() === CLOSE_OBJECT) {
      this.at++;
      return object;
    }
    do {
      if (this.peek() !== QUOTE) throw this.expected('a key in double quotes');
      const { at } = this;
      const key = this.#shared(this.string());
      if (this.peek() !== COLON) throw this.expected('":"');
      this.at++;
      const { size } = object;
      if (object.set(key, this.#value(depth)).size === size) {
        throw invalidJson(at, `expected each key once, but ${quote(key)} is repeated`);
      }
    } while (this.#more(CLOSE_OBJECT));
    return object;
  }

  #shared(key: string): string {
    const known = this.#keys?.get(key);
    if (known === undefined && this.#keys && this.#keys.size < MAX_SHARED_KEYS) this.#keys.set(key, key);
    return known ?? key;
  }

  #list(depth: number): Json {
    const { at, count } = this;
    this.spelling = 0;
    spend(CONTAINER_BYTES);
    const nest = this.#nest(depth);
    if (!(nest instanceof Extent)) return nest;
    return new PackedNumbers(this, at, this.at, count, this.count - count, nest.shape, this.spelling);
  }

  /**
   * Reads a list in the hope that it is a rectangular nest of numbers, which then leaves only doubles behind.
   * If it is not, the items so far are read again as values. The lists around it then keep those values, so the
   * times a byte is read do not grow with its depth.
   */
  #nest(depth: number): Extent | Json[] {
    this.#enter(depth);
    const { at: start, count } = this;
    let inner: Extent | undefined;
    let size = 0;
    do {
      const byte = this.peek();
      if (byte === OPEN_LIST) {
        if (inner !== undefined && inner.inner === undefined && this.#plain(inner.size)) {
          size = (this.count - count) / inner.size;
          continue;
        }
        const item = this.#nest(depth + 1);
        if (!(item instanceof Extent)) return this.#resumeList(start, size, item, depth);
        if (size > 0 && item !== inner) return this.#restartList(start, count, depth);
        inner = item;
        size++;
      } else if (inner === undefined && startsNumber(byte)) {
        if (!this.#plain(0)) this.#numbers(GENERAL_RUN);
        size = this.count - count;
      } else {
        return this.#restartList(start, count, depth);
      }
    } while (this.#more(CLOSE_LIST));
    const latest = extents[depth]!;
    if (latest.size !== size || latest.inner !== inner) extents[depth] = new Extent(size, inner);
    return extents[depth]!;
  }

  #restartList(start: number, count: number, depth: number): Json[] {
    this.at = start;
    this.count = count;
    if (this.peek() !== CLOSE_LIST) return this.#restOfList([this.#value(depth)], depth);
    this.at++;
    return [];
  }

  /** Reads the `size` items before `item` again, then those after it. */
  #resumeList(start: number, size: number, item: Json, depth: number): Json[] {
    const items: Json[] = [];
    const resume = this.at;
    for (this.at = start; items.length < size; this.#more(CLOSE_LIST)) items.push(this.#value(depth));
    this.at = resume;
    spend(CONTAINER_BYTES);
    // Unlike push, concat leaves no spare room, which would triple the cost of deeply nested one-item lists.
    return this.#restOfList(items.concat([item]), depth);
  }

  #restOfList(items: Json[], depth: number): Json[] {
    while (this.#more(CLOSE_LIST)) items.push(this.#value(depth));
    return items;
  }
}
