import { objectAt, optional, without } from '../../codecs/json/fields.js';
import { parseJson } from '../../codecs/json/read.js';
import { badRequest, GatewayError, unreadable } from '../../core/errors.js';
import { isList, isObject } from '../../core/json.js';
import type { Frontend } from '../http.js';
import { leniently } from '../shared/handlers/conventions.js';
import { jsonReply, plainError } from '../shared/http/messages.js';
import { readRows, writePredictions, writeRowwise } from '../shared/json/instances.js';
import { isCloudEvent } from './events.js';

export const kserveFrontend: Frontend = {
  routes: [
    { methods: ['POST'], path: '/v1/models/{model}:predict', operation: 'predict' },
    { methods: ['POST'], path: '/v1/models/{model}:explain', operation: 'explain' },
    { methods: ['GET'], path: '/', open: true, answer: () => jsonReply({ status: 'alive' }) },
    {
      methods: ['GET'],
      path: '/v1/models',
      answer: ({ models }) => jsonReply({ models: models().map((m) => m.name) }),
    },
    {
      methods: ['GET'],
      path: '/v1/models/{model}',
      async answer({ model }) {
        if (!(await model().ready())) throw new GatewayError('unavailable', "the model's backend is not ready");
        return jsonReply({ name: model().name, ready: true });
      },
    },
  ],

  claim: (message) => (isCloudEvent(message) ? 'certain' : undefined),

  async decode({ message }) {
    if (isCloudEvent(message)) throw unreadable('CloudEvents need a KServe V1 backend', 'not_implemented');
    // A custom model may take any bytes at all.
    const body = await leniently(() => parseJson(message.body));
    const form = isObject(body) && body.has('inputs') ? 'inputs' : 'instances';
    const rows = isObject(body) ? body.get(form) : undefined;
    if (!isObject(body) || !isList(rows)) {
      if (form === 'instances' && rows !== undefined) throw badRequest('"instances" must be a list of rows');
      throw unreadable('the body must be a JSON object whose "instances" is a list with one entry per row');
    }
    // Other keys might hold a value per row, which merging the rows would leave behind.
    const extras = without(body, form, 'parameters');
    if ([...(extras?.values() ?? [])].some(isList)) throw unreadable(`only "${form}" may hold rows`);
    const parameters = optional(objectAt, body.get('parameters'), '"parameters"');
    return { form, parameters, extras, freeForm: true, byRow: 'usually', ...readRows(rows, `"${form}"`) };
  },

  encode(response, _, { operation }) {
    const { outputs, form, extras } = response;
    const options = { bytes: 'b64' } as const;
    const fields =
      form === 'fields' || (operation === 'explain' && outputs.some(({ name }) => name === 'explanations'))
        ? outputs.map((output) => [output.name, writePredictions({ outputs: [output] }, options)] as const)
        : [[operation === 'explain' ? 'explanations' : 'predictions', writeRowwise(response, options)] as const];
    return jsonReply(new Map([...fields, ...(extras ?? [])]), 200, { nonFinite: 'null' });
  },

  error: plainError,
};
