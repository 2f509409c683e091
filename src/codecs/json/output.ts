import { mappedBuffer } from '../../core/memory/mapped.js';
import { spend } from '../../core/memory/meter.js';
import { BACKSLASH, QUOTE, SPACE } from './ascii.js';

/** Up to this length, copying byte by byte beats a call into Buffer. */
const SHORT = 48;

/** Strings come in so many inner forms that looking this up on each, letter by letter, is dearer than the copying. */
const { charCodeAt } = String.prototype;

/** Short texts are built here and then copied out at their exact size. Absent while a writer has it. */
let spare: Block | undefined;
const SPARE_BYTES = 16_384;

interface Block {
  readonly bytes: Buffer;
  readonly words: DataView;
}

function newBlock(size: number): Block {
  spend(size);
  const mapped = mappedBuffer(size);
  const bytes = mapped ? Buffer.from(mapped, 0, size) : Buffer.allocUnsafeSlow(size);
  return { bytes, words: new DataView(bytes.buffer, bytes.byteOffset, size) };
}

/** A buffer that grows as JSON text is appended. */
export class Output {
  readonly #first = spare ?? newBlock(SPARE_BYTES);
  bytes = this.#first.bytes;
  /** The same memory, for writing four bytes at once. */
  words = this.#first.words;
  at = 0;

  constructor() {
    spare = undefined;
  }

  /** Makes room for `size` more bytes and returns the buffer, which may be a new one. */
  reserve(size: number): Buffer {
    if (this.at + size > this.bytes.length) this.#grow(size);
    return this.bytes;
  }

  #grow(size: number): void {
    const { bytes, words } = newBlock(Math.max(this.at + size + SPARE_BYTES, this.bytes.length * 2));
    this.bytes.copy(bytes, 0, 0, this.at);
    this.bytes = bytes;
    this.words = words;
  }

  byte(byte: number): void {
    this.reserve(1)[this.at++] = byte;
  }

  ascii(text: string): void {
    const { length } = text;
    const bytes = this.reserve(length);
    const { at } = this;
    if (length > SHORT) bytes.write(text, at, 'latin1');
    else for (let index = 0; index < length; index++) bytes[at + index] = charCodeAt.call(text, index);
    this.at = at + length;
  }

  /** Appends what is JSON text already. */
  raw(text: Uint8Array): void {
    this.reserve(text.length).set(text, this.at);
    this.at += text.length;
  }

  /** Appends text as a JSON string. */
  string(text: string): void {
    if (this.#plainString(text)) return;
    const json = JSON.stringify(text);
    this.at += this.reserve(Buffer.byteLength(json)).write(json, this.at);
  }

  #plainString(text: string): boolean {
    const { length } = text;
    if (length > SHORT) return false;
    const bytes = this.reserve(length + 2);
    let { at } = this;
    bytes[at++] = QUOTE;
    if (length > SHORT / 2) {
      if (NOT_PLAIN.test(text)) return false;
      at += bytes.write(text, at);
    } else {
      for (let index = 0; index < length; index++) {
        const code = charCodeAt.call(text, index);
        if (!isPlain(code)) return false;
        bytes[at++] = code;
      }
    }
    bytes[at++] = QUOTE;
    this.at = at;
    return true;
  }

  /** Appends bytes as a JSON string if they are ASCII that needs no escape, and says whether it did. */
  plainBytes(text: Buffer): boolean {
    const bytes = this.reserve(text.length + 2);
    let { at } = this;
    bytes[at++] = QUOTE;
    for (let index = 0; index < text.length; index++) {
      if (!isPlain(text[index]!)) return false;
      bytes[at++] = text[index]!;
    }
    bytes[at++] = QUOTE;
    this.at = at;
    return true;
  }

  /** Ends the output. */
  toBuffer(): Buffer {
    const { bytes, at } = this;
    spare = this.#first;
    if (bytes !== this.#first.bytes) return bytes.subarray(0, at);
    spend(at);
    const result = Buffer.allocUnsafe(at);
    if (at > SHORT * 2) bytes.copy(result, 0, 0, at);
    else for (let index = 0; index < at; index++) result[index] = bytes[index]!;
    return result;
  }

  /** Ends the output. The next one may write over these bytes. */
  toView(): Uint8Array {
    spare = this.#first;
    return new Uint8Array(this.words.buffer, this.words.byteOffset, this.at);
  }

  /** Ends the output. */
  toText(): string {
    spare = this.#first;
    return this.bytes.toString('utf8', 0, this.at);
  }
}

const NOT_PLAIN = /[^ !#-[\]-~]/;

function isPlain(code: number): boolean {
  return code >= SPACE && code < 0x80 && code !== QUOTE && code !== BACKSLASH;
}
