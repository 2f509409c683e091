/** A JSON number as it was spelled, so that `1.0` stays apart from `1` and 64-bit integers stay exact. */
export class JsonNumber {
  /** The token, which may also be `NaN`, `Infinity` or `-Infinity`. */
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  /** The nearest double. */
  get value(): number {
    return Number(this.text);
  }

  get isInteger(): boolean {
    return /^-?\d+$/.test(this.text);
  }
}

/** A rectangular nest of numbers, which the reader keeps in one block instead of as an object per number. */
export abstract class PackedList {
  abstract readonly shape: readonly number[];
  /** The JSON text. */
  abstract readonly text: Buffer;
  /** Unpacks one level. */
  abstract items(): readonly Json[];
}

/** A Map, because a JavaScript object would move integer-like keys to the front. */
export type JsonObject = ReadonlyMap<string, Json>;

export type Json = null | boolean | string | JsonNumber | PackedList | readonly Json[] | JsonObject;

export function isObject(json: Json | undefined): json is JsonObject {
  return json instanceof Map;
}

export function isList(json: Json | undefined): json is PackedList | readonly Json[] {
  return json instanceof PackedList || Array.isArray(json);
}

/** The items of a list; undefined for anything else. */
export function itemsOf(json: Json | undefined): readonly Json[] | undefined {
  if (json instanceof PackedList) return json.items();
  return Array.isArray(json) ? json : undefined;
}
