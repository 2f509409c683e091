import { dig, without } from '../../codecs/json/fields.js';
import { parseJson } from '../../codecs/json/read.js';
import { attempt, badRequest } from '../../core/errors.js';
import type { Json, JsonObject } from '../../core/json.js';
import { isObject, itemsOf } from '../../core/json.js';
import type { HttpRequest } from '../../core/message.js';
import type { Frontend, RoutedMessage } from '../http.js';
import { fieldsOf } from '../shared/examples/layouts.js';
import { signatureOf } from '../shared/handlers/conventions.js';
import { jsonReply, plainError } from '../shared/http/messages.js';
import { readRows, writeColumns, writeRows } from '../shared/json/instances.js';

/** Other query pairs, such as a cache buster, are passed over. */
const PARAMETER = 'parameters.';
const OPTIONS = { bytes: 'b64' } as const;

/** The gateway's own protocol, for callers that know nothing of tensors: named values in, named values out. */
export const jsonFrontend: Frontend = {
  mountOnly: true,
  routes: [{ methods: ['POST'], path: '/', operation: 'predict' }],

  async decode(routed) {
    const { message } = routed;
    const { body, parameters } = await withoutParameters(parseJson(message.body), routed);
    const rows = isObject(body) ? [body] : itemsOf(body);
    const inputs = isObject(body) && body.size === 0 ? { inputs: [], named: true } : rows && readRows(rows, 'the body');
    // Rows may differ in their keys only where there is something to fill the gaps with.
    const fits = inputs?.named || (rows?.every(isObject) && (rows.length === 0 || (await hasDefaults(routed))));
    if (inputs && fits) return { item: isObject(body), byRow: 'always', parameters, ...inputs };
    throw badRequest(
      'send one object keyed by input or column name, such as {"text":"hi"}, or a list of objects with the same keys',
    );
  },

  encode({ outputs }, { item }) {
    // The answer is plain JSON too, which has no spelling for NaN and the infinities.
    return jsonReply((item ? writeColumns : writeRows)(outputs, true, OPTIONS), 200, { nonFinite: 'quoted' });
  },

  error: plainError,
};

async function hasDefaults(routed: RoutedMessage): Promise<boolean> {
  return (await signatureOf(routed)).inputs.some((spec) => spec.optional || spec.default !== undefined);
}

/** Any key may be a column, so `parameters` is what it says only where the model is known to have no such column. */
async function withoutParameters(body: Json, routed: RoutedMessage): Promise<{ body: Json; parameters?: JsonObject }> {
  const parameters = parametersOf(routed.message);
  const own = dig(body, 'parameters');
  if (!isObject(body) || !isObject(own)) return { body, parameters };
  const names = fieldsOf((await signatureOf(routed)).inputs).map(({ name }) => name);
  if (names.length === 0 || names.includes('parameters')) return { body, parameters };
  return { body: without(body, 'parameters') ?? new Map(), parameters: new Map([...(parameters ?? []), ...own]) };
}

/** Those in the query. A value that is no JSON is text. */
function parametersOf({ query }: HttpRequest): JsonObject | undefined {
  const pairs = query ? [...new URLSearchParams(query)].filter(([key]) => key.startsWith(PARAMETER)) : [];
  if (pairs.length === 0) return undefined;
  const read = (text: string): Json => {
    const json = attempt(() => parseJson(Buffer.from(text)));
    return json === undefined ? text : json;
  };
  return new Map(pairs.map(([key, text]) => [key.slice(PARAMETER.length), read(text)]));
}
