import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import { startModel } from './gateway.js';
import { startServer } from './server.js';

/** A real server's exchanges, by name, from test/fixtures/recorded. With `setup`, only those of that run. */
export function recorded(server, setup = undefined) {
  const { exchanges } = JSON.parse(readFileSync(new URL(`../fixtures/recorded/${server}.json`, import.meta.url)));
  return only(exchanges, (exchange) => exchange.setup === setup);
}

export function only(exchanges, keep) {
  return Object.fromEntries(Object.entries(exchanges).filter(([name, exchange]) => keep(exchange, name)));
}

const bytesOf = ({ body, bodyBase64 }) => (bodyBase64 ? Buffer.from(bodyBase64, 'base64') : Buffer.from(body ?? ''));
const headersOf = ({ contentType, headers }) => ({ ...(contentType && { 'content-type': contentType }), ...headers });

/** Sends an exchange's request through a client, below `base`. */
export function resend(http, { request }, base = '') {
  const body = request.method === 'GET' ? undefined : bytesOf(request);
  return http.send(request.method, base + request.path, body, headersOf(request));
}

/** A recorded request or reply in the form in which clients and fake servers give theirs. */
export function messageOf(message) {
  return { status: message.status, headers: headersOf(message), bytes: bytesOf(message) };
}

/** JSON in which the numbers that `JSON.parse` would refuse or blur stay text: `NaN`, `1.0` and 64-bit integers. */
function parseExactly(text) {
  const token = /"(?:[^"\\]|\\.)*"|NaN|-?Infinity|-?\d[\d.eE+-]*/g;
  const isFragile = /^-?(NaN|Infinity|\d+\.0|\d{16,})$/;
  return JSON.parse(text.replace(token, (found) => (isFragile.test(found) ? `"${found}"` : found)));
}

/** What a body says, less spacing, key order and the ways in which V2 lets one thing be spelled. */
export function meaningOf({ headers, bytes }) {
  const length = Number(headers['inference-header-content-length'] ?? bytes.length);
  let json: ReturnType<typeof JSON.parse>;
  try {
    json = parseExactly(bytes.subarray(0, length).toString());
  } catch {
    return bytes.toString('latin1');
  }
  const key = ['inputs', 'outputs'].find((name) => json?.[name]?.[0]?.datatype);
  if (!key) return json;
  const isGenerated = /^[\da-f-]{36}$/.test(json.id);
  return withoutBlanks({
    ...json,
    id: isGenerated ? undefined : json.id,
    [key]: json[key].map(tensorMeaning),
    binary: bytes.subarray(length).toString('hex'),
  });
}

function tensorMeaning({ data, ...tensor }) {
  const round = (value) => (tensor.datatype === 'FP32' && typeof value === 'number' ? Math.fround(value) : value);
  return withoutBlanks({ ...tensor, data: data?.flat(Infinity).map(round) });
}

function withoutBlanks(object) {
  const isBlank = (value) => value === undefined || value === null || value === '' || isDeepStrictEqual(value, {});
  return Object.fromEntries(Object.entries(object).filter(([, value]) => !isBlank(value)));
}

/**
 * A fake of a real server, which gives the recorded reply to a request that means the same as the recorded one.
 * `answer` names the exchange whose reply every other POST gets; without it, they get a 418.
 */
export function startReplay(exchanges, answer = undefined) {
  return startServer((sent) => {
    const isSame = ({ request }) =>
      request.method === sent.method &&
      request.path === sent.path.split('?')[0] &&
      request.contentType === sent.headers['content-type'] &&
      isDeepStrictEqual(meaningOf(messageOf(request)), meaningOf(sent));
    const exchange = Object.values(exchanges).find(isSame) ?? (sent.method === 'POST' ? exchanges[answer] : undefined);
    if (!exchange) return { status: sent.method === 'POST' ? 418 : 404, body: `not recorded: ${sent.text}` };
    const { status, headers, bytes } = messageOf(exchange.reply);
    return { status, headers, body: bytes };
  });
}

/** A gateway whose model `m` is a replay of these exchanges. `backend` has its type; the rest is the model's config. */
export async function startReplayed(exchanges, backend, { answer = undefined, ...model } = {}) {
  const server = await startReplay(exchanges, answer);
  return { server, gateway: await startModel({ ...backend, url: server.url }, model) };
}

/** Sends an exchange's request through the gateway, and expects the answer that the real server gave to `like`. */
export async function expectRecordedAnswer(gateway, exchange, { base = '', like = exchange } = {}) {
  const reply = await resend(gateway, exchange, base);
  expect([reply.status, meaningOf(reply)]).toEqual([like.reply.status, meaningOf(messageOf(like.reply))]);
}
