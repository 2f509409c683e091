import { crc32 } from 'node:zlib';
import { type ColumnMetaData, type DecodedArray, flatten, type SchemaTree } from 'hyparquet';
import { parquetHeader, readPage } from 'hyparquet/src/column.js';
import { convert } from 'hyparquet/src/convert.js';
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from 'hyparquet/src/schema.js';
import { LRUCache } from 'lru-cache';
import { PARSERS } from './columns.js';
import { COMPRESSORS } from './compressors.js';

// One row group may hold a whole file, and the library's own reader would decode all of it for any of its rows.

/** Gives up to `length` bytes of a file. */
export type ReadAt = (position: number, length: number) => Uint8Array;

type Decoder = Parameters<typeof readPage>[2];
type Decoded = ReturnType<typeof readPage>;

/** The rows of a page are those that begin in it. */
interface Page {
  readonly header: ReturnType<typeof parquetHeader>;
  readonly position: number;
  readonly rowStart: number;
  rowEnd: number;
}

/** A header is as long as the statistics in it. */
const [USUAL_HEADER_BYTES, MAX_HEADER_BYTES] = [2 ** 12, 2 ** 24];
/** Calls that are under way together lie on both sides of a page's end. */
const KEPT_PAGES = 2;

export const DAMAGED_HEADER = "a page's header is damaged";

export function readerOf({ buffer, byteOffset, length }: Uint8Array) {
  return { view: new DataView(buffer, byteOffset, length), offset: 0 };
}

export function rangeOf(column: ColumnMetaData): [number, number] {
  const start = Number(column.dictionary_page_offset || column.data_page_offset);
  return [start, start + Number(column.total_compressed_size)];
}

/** One leaf of one column in one row group, decoded a page at a time. */
export class Chunk {
  readonly #decoder: Decoder;
  readonly #isRepeated: boolean;
  readonly #pages: Page[] = [];
  readonly #decoded = new LRUCache<Page, Decoded>({ max: KEPT_PAGES, memoMethod: (page) => this.#readPage(page) });
  readonly #end: number;
  #next: number;
  #dictionaryPage: Page | undefined;
  #dictionary: DecodedArray | undefined;
  #hasLeftDictionary = false;

  constructor(
    private readonly read: ReadAt,
    column: ColumnMetaData,
    schemaPath: SchemaTree[],
  ) {
    const { path_in_schema: pathInSchema, type, codec } = column;
    const { element } = schemaPath.at(-1)!;
    this.#decoder = { pathInSchema, type, element, schemaPath, codec, parsers: PARSERS, compressors: COMPRESSORS };
    this.#isRepeated = getMaxRepetitionLevel(schemaPath) > 0;
    [this.#next, this.#end] = rangeOf(column);
  }

  get path(): string {
    return this.#decoder.pathInSchema.join('.');
  }

  /** Of a flat column: the values of these rows. */
  values(start: number, end: number): DecodedArray {
    const pieces = this.#pagesOf(start, end).map((page) => {
      const { data } = this.#decoded.memo(page);
      if (data?.length !== page.rowEnd - page.rowStart)
        throw new Error('a page does not have the values that it states');
      return data.slice(Math.max(0, start - page.rowStart), end - page.rowStart);
    });
    const { constructor: kind } = pieces[0]!;
    if (pieces.length === 1 || kind === Array || pieces.some((piece) => piece.constructor !== kind))
      return flatten(pieces);
    // The library would box every number to join them.
    const joined = new (kind as Float64ArrayConstructor)(end - start);
    let at = 0;
    for (const piece of pieces) {
      joined.set(piece as Float64Array, at);
      at += piece.length;
    }
    return joined;
  }

  /** Of a nested column: the pages that have these rows, from the start of a row on. */
  levels(start: number, end: number) {
    const pages = this.#pagesOf(start, end);
    const decoded = pages.map((page) => this.#decoded.memo(page));
    const definitions = Buffer.concat(decoded.map(({ definitionLevels = [] }) => Uint8Array.from(definitionLevels)));
    const repetitions = Buffer.concat(decoded.map(({ repetitionLevels = [] }) => Uint8Array.from(repetitionLevels)));
    const first = Math.max(0, repetitions.indexOf(0));
    const defined = getMaxDefinitionLevel(this.#decoder.schemaPath);
    const before = definitions.subarray(0, first).filter((level) => level === defined).length;
    return {
      skipped: pages[0]!.rowStart,
      data: decoded.map(({ data = [] }, at) => (at === 0 && before > 0 ? data.slice(before) : data)),
      definitionLevels: definitions.subarray(first),
      repetitionLevels: repetitions.subarray(first),
    };
  }

  #pagesOf(start: number, end: number): Page[] {
    // A list may go on in the page after its own.
    const reach = end + Number(this.#isRepeated);
    const known = () => this.#pages.at(-1)?.rowEnd ?? 0;
    while (known() < reach && this.#next < this.#end - 1) this.#addPage(known());
    if (known() < end) throw new Error('its columns are of unequal lengths');
    const first = this.#pages.findLastIndex(({ rowStart }) => rowStart <= start);
    return this.#pages.slice(first, this.#pages.findLastIndex(({ rowStart }) => rowStart < reach) + 1);
  }

  #addPage(rowStart: number): void {
    const page: Page = { ...this.#nextHeader(), rowStart, rowEnd: rowStart };
    const { type, compressed_page_size: size, data_page_header: first, data_page_header_v2: second } = page.header;
    if (!(size >= 0 && page.position + size <= this.#end)) throw new Error('a page is cut short');
    this.#next = page.position + size;
    if (type === 'DICTIONARY_PAGE') {
      this.#dictionaryPage = page;
      return;
    }
    if (!this.#isRepeated) page.rowEnd += (first ?? second)?.num_values ?? 0;
    else for (const level of this.#decoded.memo(page).repetitionLevels!) if (level === 0) page.rowEnd++;
    if (!(page.rowEnd >= rowStart)) throw new Error('a page has no count of its values');
    this.#pages.push(page);
  }

  #nextHeader(most = USUAL_HEADER_BYTES): Pick<Page, 'header' | 'position'> {
    const reader = readerOf(this.read(this.#next, Math.min(most, this.#end - this.#next)));
    try {
      const header = parquetHeader(reader);
      return { header, position: this.#next + reader.offset };
    } catch (error) {
      if (most === MAX_HEADER_BYTES) throw new Error(DAMAGED_HEADER, { cause: error });
      return this.#nextHeader(MAX_HEADER_BYTES);
    }
  }

  #readPage(page: Page): Decoded {
    const dictionary = this.#dictionaryFor(page);
    const decoded = this.#decode(page, dictionary);
    // What has been looked up in a dictionary of numbers comes as a plain list.
    const { data } = decoded;
    if (!ArrayBuffer.isView(dictionary) || !Array.isArray(data) || data.includes(null) || data.includes(undefined))
      return decoded;
    return { ...decoded, data: new (dictionary.constructor as Float64ArrayConstructor)(data) };
  }

  /** Writers give up a dictionary once it is full, at about 1 MiB, and so it is let go at the first page without it. */
  #dictionaryFor({ header }: Page): DecodedArray | undefined {
    if (!(header.data_page_header ?? header.data_page_header_v2)?.encoding.endsWith('_DICTIONARY')) {
      if (!this.#hasLeftDictionary) this.#dictionary = undefined;
      this.#hasLeftDictionary = true;
      return undefined;
    }
    if (!this.#dictionaryPage) throw new Error('a page refers to a dictionary that is not there');
    this.#dictionary ??= convert(this.#decode(this.#dictionaryPage).data!, this.#decoder);
    return this.#dictionary;
  }

  #decode({ header, position }: Page, dictionary?: DecodedArray): Decoded {
    const bytes = this.read(position, header.compressed_page_size);
    if (header.crc !== undefined && header.crc >>> 0 !== crc32(bytes)) throw new Error('a page fails its checksum');
    return readPage(readerOf(bytes), header, this.#decoder, dictionary, 0);
  }
}
