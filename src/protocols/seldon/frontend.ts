import { isUtf8 } from 'node:buffer';
import querystring from 'node:querystring';
import { isForm, readForm } from '../../codecs/form.js';
import { objectAt, optional, stringAt, without } from '../../codecs/json/fields.js';
import { parseJson } from '../../codecs/json/read.js';
import { badRequest, GatewayError, unreadable } from '../../core/errors.js';
import type { Json, JsonObject } from '../../core/json.js';
import type { HttpRequest } from '../../core/message.js';
import type { Signature } from '../../core/signature.js';
import type { Frontend, Lookup, Route } from '../http.js';
import { emptyReply, jsonReply, typedReply } from '../shared/http/messages.js';
import { modelMetadata } from '../shared/v2/model.js';
import { writeAnswer, writeMeta } from './answer.js';
import { readPayload } from './message.js';

const GET = ['GET'];
const FIELDS = ['data', 'jsonData', 'strData', 'binData', 'meta'];

async function status({ model }: Lookup) {
  if (!(await model().ready())) throw new GatewayError('unavailable', "the model's backend is not ready");
  return jsonReply({ strData: 'ready', meta: {} });
}

/** The model, and the nodes of its graph. Where its backend tells of none, it is its own only node. */
async function graphOf({ model }: Lookup) {
  const signature = await model().signature();
  const described = (name: string, part: Signature) => ({ ...modelMetadata(model(), part), name, custom: {} });
  const whole = described(model().name, signature);
  const parts = Object.entries(signature.nodes ?? {});
  const nodes = new Map(
    parts.length > 0 ? parts.map(([name, part]) => [name, described(name, part)]) : [[whole.name, whole]],
  );
  return { whole, nodes };
}

async function nodeMetadata(lookup: Lookup) {
  const { whole, nodes } = await graphOf(lookup);
  return jsonReply(nodes.get(querystring.unescape(lookup.message.path.replace(/\/$/, '').split('/').at(-1)!)) ?? whole);
}

const probes = (base: string): Route[] => [
  { methods: GET, path: `${base}/live`, open: true, answer: () => emptyReply() },
  { methods: GET, path: `${base}/ready`, open: true, answer: ({ accepting }) => emptyReply(accepting ? 200 : 503) },
];

/** The executor's paths. It describes a graph where the microservice describes a model, so both sets of keys go. */
const apiRoutes = (base: string): Route[] =>
  ['v1.0', 'v0.1'].flatMap((api): Route[] => [
    { methods: ['POST'], path: `${base}/api/${api}/predictions`, operation: 'predict' },
    { methods: ['POST'], path: `${base}/api/${api}/feedback`, operation: 'feedback' },
    { methods: GET, path: `${base}/api/${api}/health/status`, answer: status },
    { methods: GET, path: `${base}/api/${api}/status`, answer: status },
    { methods: GET, path: `${base}/api/${api}/status/{node}`, answer: status },
    { methods: GET, path: `${base}/api/${api}/metadata/{node}`, answer: nodeMetadata },
    {
      methods: GET,
      path: `${base}/api/${api}/metadata`,
      async answer(lookup) {
        const { whole, nodes } = await graphOf(lookup);
        return jsonReply({ ...whole, models: nodes, graphinputs: whole.inputs, graphoutputs: whole.outputs });
      },
    },
  ]);

export const seldonFrontend: Frontend = {
  routes: [
    ...apiRoutes(''),
    ...apiRoutes('/seldon/{namespace}/{model}'),
    { methods: ['POST', 'GET'], path: '/predict', operation: 'predict' },
    { methods: ['POST', 'GET'], path: '/send-feedback', operation: 'feedback' },
    { methods: GET, path: '/health/ping', open: true, answer: () => typedReply('text/plain', 'pong') },
    ...probes(''),
    ...probes('/seldon/{namespace}/{model}'),
    { methods: GET, path: '/health/status', answer: status },
    { methods: GET, path: '/metadata', answer: async (lookup) => jsonReply((await graphOf(lookup)).whole) },
  ],

  // TEI has `/predict` too.
  claim({ body }) {
    const isOwn = !body.includes('"inputs"') || FIELDS.some((name) => body.includes(`"${name}"`));
    return isOwn ? undefined : 'unlikely';
  },

  async decode({ message, operation, room }) {
    if (operation === 'feedback') throw unreadable('feedback needs a Seldon backend', 'not_implemented');
    const body = await readMessage(message);
    const payload = readPayload(body, room);
    const meta = optional(objectAt, body.get('meta'), '"meta"');
    const rest = without(meta, 'puid');
    return {
      ...payload,
      id: optional(stringAt, meta?.get('puid'), 'meta.puid'),
      extras: rest ? new Map(payload.extras).set('meta', rest) : payload.extras,
    };
  },

  encode(response, payload, { message }) {
    const meta = writeMeta(response, payload);
    const reply = jsonReply({ ...writeAnswer(response, payload), meta, status: response.extras?.get('status') });
    return { ...reply, headers: { ...reply.headers, 'seldon-puid': message.headers['seldon-puid'] } };
  },

  error: ({ status, message }) =>
    jsonReply(
      {
        status: {
          code: status,
          info: message,
          reason: status < 500 ? 'MICROSERVICE_BAD_DATA' : 'MICROSERVICE_INTERNAL_ERROR',
          status: 'FAILURE',
        },
      },
      status,
    ),
};

/** Finds the message where the microservice would: in multipart parts, a `json` field, the query, or the body. */
async function readMessage(message: HttpRequest): Promise<JsonObject> {
  const contentType = message.headers['content-type'];
  const parts = isForm(contentType) ? await readForm(message) : [];
  if (/^multipart/i.test(contentType ?? '')) {
    // Only these are read, once each, so that many parts cannot add up past the JSON reader's limits.
    const fields = FIELDS.flatMap((field) => parts.findLast(({ name }) => name === field) ?? []);
    return new Map(
      fields.map(({ name, body, filename }): [string, Json] => {
        if (name === 'binData') return [name, filename === undefined ? body.toString() : body.toString('base64')];
        return [name, name === 'strData' ? utf8(body) : parseJson(body)];
      }),
    );
  }
  const query = message.query ? new URLSearchParams(message.query).get('json') : null;
  const text = parts.find(({ name }) => name === 'json')?.body ?? (query === null ? message.body : Buffer.from(query));
  return objectAt(parseJson(text), 'the message');
}

function utf8(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw badRequest('"strData" is not UTF-8 text; send it as "binData"');
  return bytes.toString();
}
