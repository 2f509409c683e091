import { isUtf8 } from 'node:buffer';
import { badRequest, type GatewayError, quote } from '../../core/errors.js';
import { NO_BODY } from '../../core/message.js';
import { isUtf16 } from '../utf16.js';
import { BACKSLASH, isSpace, QUOTE, SPACE } from './ascii.js';

/** A call into Buffer costs more than decoding this many bytes, so short tokens are sliced from a shared window. */
const WINDOW_BYTES = 1024;
const ESCAPES = new Set(Buffer.from('"\\/bfnrt'));
const LOWER_U = 0x75;

/** What `peek` gives past the last byte. */
export const END = -1;

/** A position in JSON text, with the strings and the syntax errors. */
export class Scanner {
  readonly bytes: Buffer = NO_BODY;
  protected at = 0;
  #window = '';
  #windowStart = 0;

  constructor(bytes: Buffer, at: number) {
    this.bytes = bytes;
    this.at = at;
  }

  /** Moves past white space and returns the byte there. */
  protected peek(): number {
    const { bytes } = this;
    for (let at = this.at; at < bytes.length; at++) {
      const byte = bytes[at]!;
      if (byte > 0x20 || !isSpace(byte)) {
        this.at = at;
        return byte;
      }
    }
    this.at = bytes.length;
    return END;
  }

  protected ascii(start: number, end: number): string {
    if (start < this.#windowStart || end > this.#windowStart + this.#window.length) {
      this.#windowStart = start;
      this.#window = this.bytes.toString('latin1', start, Math.max(end, start + WINDOW_BYTES));
    }
    return this.#window.slice(start - this.#windowStart, end - this.#windowStart);
  }

  /** Reads the string whose opening quote is at the position. */
  protected string(): string {
    const { bytes } = this;
    const start = this.at + 1;
    let end = start;
    let bits = 0;
    let escaped = false;
    for (; ; end++) {
      if (end >= bytes.length) throw this.expected('a closing quote', end);
      const byte = bytes[end]!;
      if (byte === QUOTE) break;
      if (byte < SPACE) throw this.expected('a closing quote or an escape such as \\n', end);
      if (byte === BACKSLASH) {
        escaped = true;
        this.#checkEscape(++end);
      }
      bits |= byte;
    }
    this.at = end + 1;
    const text = bits < 0x80 ? this.ascii(start, end) : this.#utf8(start, end);
    return escaped ? (JSON.parse(`"${text}"`) as string) : text;
  }

  #checkEscape(at: number): void {
    const byte = this.bytes[at]!;
    if (byte !== LOWER_U) {
      if (!ESCAPES.has(byte)) throw this.expected('one of " \\ / b f n r t u after a backslash', at);
      return;
    }
    for (let digit = at + 1; digit <= at + 4; digit++) {
      if (!isHex(this.bytes[digit]!)) throw this.expected('four hex digits after \\u', digit);
    }
  }

  #utf8(start: number, end: number): string {
    const text = this.bytes.toString('utf8', start, end);
    if (!text.includes('\ufffd') || isUtf8(this.bytes.subarray(start, end))) return text;
    // Bad bytes were decoded as U+FFFD, so encoding again differs within the first bad sequence.
    const again = Buffer.from(text);
    let offset = 0;
    while (again[offset] === this.bytes[start + offset]) offset++;
    while ((again[offset]! & 0xc0) === 0x80) offset--;
    throw this.expected('valid UTF-8', start + offset);
  }

  protected expected(what: string, at = this.at): GatewayError {
    if (isUtf16(this.bytes)) return badRequest('the body is UTF-16; save it as UTF-8');
    return invalidJson(at, `expected ${what}, but ${this.#describe(at)}`);
  }

  #describe(at: number): string {
    const byte = this.bytes[at];
    if (byte === undefined) return at === 0 ? 'the body is empty' : 'the text ends there';
    if (byte >= SPACE && byte < 0x7f) return `found ${quote(String.fromCharCode(byte))}`;
    return `found the byte 0x${byte.toString(16).padStart(2, '0')}`;
  }
}

export function invalidJson(at: number, problem: string): GatewayError {
  return badRequest(`invalid JSON at byte ${at}: ${problem}`);
}

function isHex(byte: number): boolean {
  return (byte >= 0x30 && byte <= 0x39) || ((byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x66);
}
