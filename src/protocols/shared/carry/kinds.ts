import { PackedNumbers, Tokens } from '../../../codecs/json/packed.js';
import { FLOAT_TOKEN, HUGE_TOKEN } from '../../../codecs/json/read-number.js';
import type { Json } from '../../../core/json.js';
import { isObject, JsonNumber } from '../../../core/json.js';

// Servers type a whole column by what is in it: one 1.5 makes floats of all its integers, one null makes objects of its
// booleans, and the first date sets the format of the rest. Whatever they infer follows from the set of kinds of value
// in each column, so requests with equal sets are typed together just as each is alone.

/** Text that some reader takes for a missing value, a boolean or a float. */
const SPECIAL_WORD =
  /^\s*[-+#<]?(|na|n\/a|n\/a n\/a|nan|nat|null|none|inf|infinity|true|false|now|today|1\.#ind|1\.#qnan)>?\s*$/i;
const INTEGER = /^-?(0|[1-9]\d{0,8})$/;
const DECIMAL = /^-?(0|[1-9]\d{0,14})\.\d+(e[-+]?\d\d?)?$/i;
const ISO_DATE = /^(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?)(Z|[-+][\d:]+)?$/;
const DATE_WORD =
  /(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*|[ap]m|utc|gmt|st|nd|rd|th|[tzeq]/gi;
const LONGEST_DATE = 64;

export function kindOfText(text: string): string {
  if (text.length > LONGEST_DATE) return /[a-df-z]/i.test(text) ? 'text' : `odd ${text}`;
  if (INTEGER.test(text)) return text.length < 6 ? 'digits' : `${text.length} digits`;
  if (DECIMAL.test(text)) return 'decimal';
  const iso = ISO_DATE.exec(text);
  if (iso) return `date ${iso[1]!.replace(/\d/g, '9')}${iso[2] ?? ''}`;
  // Any other spelling of a number or a date shares a column only with the very same text.
  const isOdd = SPECIAL_WORD.test(text) || (/\d/.test(text) && !/\p{L}/u.test(text.replace(DATE_WORD, '')));
  return isOdd ? `odd ${text}` : 'text';
}

function kindOfNumber({ text, isInteger, value }: JsonNumber): string {
  // Past 64 signed bits, the type of a column depends on its very values.
  if (isInteger)
    return text.length < 16
      ? 'integer'
      : text.length <= 20 && BigInt.asIntN(64, BigInt(text)) === BigInt(text)
        ? 'long'
        : `odd ${text}`;
  return Number.isFinite(value) ? 'float' : 'not finite';
}

/** The kinds of value at each place in some rows. */
export class Kinds {
  readonly #found = new Set<string>();

  add(place: string, kind: string): void {
    this.#found.add(`${place} ${kind}`);
  }

  /** With `sized`, the lengths of lists count too, as they do where the rows become one array. */
  addValue(place: string, json: Json, sized: boolean): void {
    if (json instanceof PackedNumbers) this.#addPacked(place, json, sized);
    else if (json instanceof JsonNumber) this.add(place, kindOfNumber(json));
    else if (typeof json === 'string') this.add(place, kindOfText(json));
    else if (isObject(json)) {
      this.add(place, `keys ${JSON.stringify([...json.keys()])}`);
      for (const [key, value] of json) this.addValue(`${place}.${JSON.stringify(key)}`, value, sized);
    } else if (Array.isArray(json)) {
      this.add(place, sized ? `list of ${json.length}` : 'list');
      for (const item of json as readonly Json[]) this.addValue(`${place}[]`, item, sized);
    } else this.add(place, json === null ? 'null' : 'boolean');
  }

  /** The rows of a list, all at one place. */
  addRows(place: string, rows: Json, sized: boolean): void {
    if (rows instanceof PackedNumbers) this.#addPacked(place, rows, sized, 1);
    else for (const row of rows as readonly Json[]) this.addValue(place, row, sized);
  }

  #addPacked(place: string, list: PackedNumbers, sized: boolean, fromAxis = 0): void {
    let inner = place;
    for (const size of list.shape.slice(fromAxis)) {
      this.add(inner, sized ? `list of ${size}` : 'list');
      inner += '[]';
    }
    if (list.spelling & HUGE_TOKEN) {
      const tokens = new Tokens(list);
      for (let at = 0; at < list.count; at++) this.add(inner, kindOfNumber(new JsonNumber(tokens.at(at))));
    } else this.add(inner, list.spelling & FLOAT_TOKEN ? 'float' : 'integer');
  }

  toString(): string {
    const found = [...this.#found];
    // Beside a float, an integer changes nothing. The order counts only for what the first value decides.
    const kept = found.filter(
      (entry) => !(entry.endsWith(' integer') && this.#found.has(`${entry.slice(0, -7)}float`)),
    );
    const isOrdered = (entry: string) => / (odd|date|keys) /.test(entry);
    return JSON.stringify([kept.filter(isOrdered), kept.filter((entry) => !isOrdered(entry)).sort()]);
  }
}
