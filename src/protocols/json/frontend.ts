import { parseJson } from '../../codecs/json/read.js';
import { badRequest } from '../../core/errors.js';
import { isObject, itemsOf } from '../../core/json.js';
import type { Frontend } from '../http.js';
import { jsonReply, plainError } from '../shared/http/messages.js';
import { readItem, readRows, writeColumns, writeRows } from '../shared/json/instances.js';

const OPTIONS = { bytes: 'b64' } as const;

/** The gateway's own protocol, for callers that know nothing of tensors: named values in, named values out. */
export const jsonFrontend: Frontend = {
  mountOnly: true,
  routes: [{ methods: ['POST'], path: '/', operation: 'predict' }],

  decode({ message }) {
    const body = parseJson(message.body);
    const payload = isObject(body) ? readItem(body) : itemsOf(body) && readRows(body, 'the body');
    if (payload?.named) return payload;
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
