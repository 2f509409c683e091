import { isB64 } from '../../codecs/json/base64.js';
import { isObject, itemsOf, type Json, JsonNumber } from '../../core/json.js';
import { SIDE_INPUT, sampleText, scatter } from './values.js';

export interface Variation {
  /** Each number is multiplied by a factor of its own between these two. */
  readonly factors: readonly [number, number];
  /** Text changes too. Without this it is kept, since it may be a category that the model has to know. */
  readonly text?: boolean;
}

const LOCAL_DATE = /^\d\d?(?<mark>[/.-])\d\d?(?=\k<mark>\d{2,4}\b)/;

/** Half the days could be months, which a model that guesses a format from the whole column reads by their company. */
function withOtherDay(date: string, draw: number): string {
  return date.replace(LOCAL_DATE, `${String(1 + Math.floor(draw * 24)).padStart(2, '0')}$<mark>01`);
}

/** A row of the example's layout and number spellings, with other values. Variant 0 is the example itself. */
export function varyExample(example: Json, variant: number, { factors: [low, high], text }: Variation): Json {
  let drawn = 0;
  function vary(value: Json): Json {
    if (isObject(value)) {
      if (isB64(value)) return value;
      return new Map(Array.from(value, ([key, item]) => [key, SIDE_INPUT.test(key) ? item : vary(item)]));
    }
    const items = itemsOf(value);
    if (items) return items.map(vary);
    const draw = scatter(variant, drawn++);
    if (typeof value === 'boolean') return draw < 0.5;
    if (typeof value === 'string' && LOCAL_DATE.test(value)) return withOtherDay(value, draw);
    if (typeof value === 'string') return text ? sampleText(draw) : value;
    if (!(value instanceof JsonNumber)) return value;
    const varied = (value.value || 0.5) * (low + draw * (high - low));
    return new JsonNumber(value.isInteger ? String(Math.round(varied) || 0) : varied.toExponential(4));
  }
  return variant === 0 ? example : vary(example);
}
