import { type Json, PackedList } from '../../core/json.js';
import { CLOSE_LIST, COMMA, OPEN_LIST, SPACE } from './ascii.js';

/** What the packed lists of one document share. */
export interface Source {
  readonly bytes: Buffer;
  readonly values: Float64Array;
  /** Reads the list at `start` again, item by item. */
  unpack(start: number): readonly Json[];
}

/** A rectangular, non-empty nest of numbers: a span of its document's text and a run of its document's doubles. */
export class PackedNumbers extends PackedList {
  constructor(
    readonly source: Source,
    readonly start: number,
    readonly end: number,
    /** The index of the first number in `source.values`. */
    readonly offset: number,
    readonly count: number,
    readonly shape: readonly number[],
    /** The FLOAT_TOKEN, LONG_TOKEN and HUGE_TOKEN bits. */
    readonly spelling: number,
  ) {
    super();
  }

  get text(): Buffer {
    return this.source.bytes.subarray(this.start, this.end);
  }

  items(): readonly Json[] {
    return this.source.unpack(this.start);
  }

  /** Visits, in order, the span of each value that lies `depth` lists deep; the rows are at depth 1. */
  forEachSpan(depth: number, visit: (start: number, end: number) => void): void {
    const { bytes } = this.source;
    let level = 0;
    for (let at = this.start; at < this.end; at++) {
      const byte = bytes[at]!;
      if (byte <= SPACE || byte === COMMA) continue;
      if (byte === CLOSE_LIST) level--;
      else if (level < depth) level++;
      else {
        const end = byte === OPEN_LIST ? listEnd(bytes, at) : tokenEnd(bytes, at);
        visit(at, end);
        at = end - 1;
      }
    }
  }
}

/** Finds the spelling of numbers in a packed list. Indices must not fall, so that all lookups together take one pass. */
export class Tokens {
  readonly #bytes: Buffer;
  #at: number;
  #index = 0;

  constructor(list: PackedNumbers) {
    this.#bytes = list.source.bytes;
    this.#at = list.start;
  }

  at(index: number): string {
    const length = this.lengthAt(index);
    return this.#bytes.toString('latin1', this.#at, this.#at + length);
  }

  lengthAt(index: number): number {
    const bytes = this.#bytes;
    let at = this.#at;
    // However they are nested, neighbouring numbers have exactly one comma between them.
    for (let commas = index - this.#index; commas > 0; at++) if (bytes[at] === COMMA) commas--;
    while (bytes[at]! <= SPACE || bytes[at] === OPEN_LIST) at++;
    this.#at = at;
    this.#index = index;
    return tokenEnd(bytes, at) - at;
  }
}

function tokenEnd(bytes: Buffer, start: number): number {
  let at = start;
  while (bytes[at]! > SPACE && bytes[at] !== COMMA && bytes[at] !== CLOSE_LIST) at++;
  return at;
}

function listEnd(bytes: Buffer, start: number): number {
  let at = start + 1;
  for (let open = 1; open > 0; at++) {
    if (bytes[at] === OPEN_LIST) open++;
    else if (bytes[at] === CLOSE_LIST) open--;
  }
  return at;
}
