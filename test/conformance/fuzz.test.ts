import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { openGateway } from '../support/gateway.js';
import { openServer } from '../support/server.js';
import { v2Handler } from '../support/v2.js';
import { CASES } from './cases.js';
import { HTTP_CLIENTS } from './clients.js';
import { fromLists } from './columns.js';

const RUNS = 100;
const VALUES = [
  'null',
  '[]',
  '{}',
  '[[]]',
  '""',
  '-1',
  '0',
  '1e999',
  '4294967296',
  'true',
  '"__proto__"',
  '[null]',
  '{"b64":"!"}',
];
const TOKEN = /"(?:[^"\\]|\\.)*"|[\w.+-]+|\[[^[\]]*\]|\{[^{}]*\}/g;

/** Each spoils a body, held as latin1 text, at a place that `at` picks. Swapping a whole value keeps JSON valid. */
const MUTATIONS = [
  (text, at) => text.slice(0, at % text.length),
  (text, at, pick) => text.slice(0, at % text.length) + String.fromCharCode(pick) + text.slice((at % text.length) + 1),
  swap(TOKEN),
  swap(/(?<=[:,[])(?:"(?:[^"\\]|\\.)*"|[\w.+-]+)(?!:)/g),
];

function swap(pattern) {
  return (text, at, pick) => {
    const found = [...text.matchAll(pattern)];
    const { 0: token = '', index = 0 } = found[at % found.length] ?? {};
    return text.slice(0, index) + VALUES[pick % VALUES.length] + text.slice(index + token.length);
  };
}

let gateway: Awaited<ReturnType<typeof openGateway>>;
beforeAll(async () => {
  const v2 = await openServer(v2Handler(({ inputs }) => ({ outputs: inputs })));
  const mlflow = await openServer(({ text }) => ({ body: `{"predictions":[${text || 0}]}` }));
  const declared = CASES.map(({ id, inputs }) => [id, { backend: 'v2', inputs, batching: true }]);
  gateway = await openGateway({
    backends: { v2: { type: 'v2', url: v2.url }, mlflow: { type: 'mlflow', url: mlflow.url } },
    models: {
      ...Object.fromEntries(declared),
      v2: { backend: 'v2', batching: true },
      mlflow: { backend: 'mlflow', batching: true },
    },
  });
  return () => Promise.all([gateway.close(), v2.close(), mlflow.close()]);
});

test.each(Object.keys(HTTP_CLIENTS))('no spoiled %s body gives a 500 or a hang', async (frontend) => {
  const { write, path } = HTTP_CLIENTS[frontend];
  const draws = fc.tuple(fc.nat(CASES.length - 1), fc.nat(2), fc.nat(MUTATIONS.length - 1), fc.nat(9999), fc.nat(255));
  const statuses = new Set();
  for (const [index, target, mutation, at, pick] of fc.sample(draws, { seed: 3, numRuns: RUNS, unbiased: true })) {
    const kase = CASES[index];
    const names = kase.inputs.map(({ name }) => name);
    const { headers, body } = write(kase, fromLists([kase.row(1, 0), kase.row(2, 1)], names));
    const text = MUTATIONS[mutation](Buffer.from(body).toString('latin1'), at, pick);
    const model = [kase.id, 'v2', 'mlflow'][target];
    const { status } = await gateway.post(path(model), Buffer.from(text, 'latin1'), headers);
    // These backends echo, so a spoiled body can come back as a spoiled reply, which is a 502.
    expect([200, 400, 413, 415, 501, 502], `${model}: ${text}`).toContain(status);
    statuses.add(status);
  }
  expect([...statuses]).toEqual(expect.arrayContaining([200, 400]));
});
