import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { client } from '../support/http.js';
import { meaningOf, resend } from '../support/recorded.js';

/** How often each request is in flight at once, so that it has company that it can be batched with. */
const COPIES = 3;

/** A peer that runs while the enclosing suite does. The object is filled in when the suite starts. */
export function usePeer<Peer extends { stop(): Promise<void> }>(start: () => Promise<Peer>): Peer {
  const peer = {} as Peer;
  beforeAll(async () => void Object.assign(peer, await start()));
  afterAll(() => peer.stop?.());
  return peer;
}

/** A client of the server itself. Some servers drop the connection after an error, so it keeps none alive. */
export function direct(url) {
  const http = client(url, { pipelining: 0 });
  onTestFinished(http.close);
  return http;
}

/** The gateway has one set of statuses: bad input is a 400, and a model that throws is a 502. */
function statusesFor(refusal) {
  if (refusal >= 500) return [refusal, 400, 502];
  return refusal === 422 ? [422, 400] : [refusal];
}

/**
 * Sends each recorded request to the server, then all of them at once, good and bad, through the gateway. Answers
 * have to be equal, and refusals have to stay refusals. `differences` says where the gateway means to differ: by
 * the status that it gives, or by the name of the request whose direct answer it gives.
 */
export async function expectParity(peer, gateway, exchanges, differences = {}) {
  const http = direct(peer.url);
  const names = Object.keys(exchanges);
  const answers = {};
  for (const name of names) answers[name] = await resend(http, exchanges[name]);
  expect(names.filter((name) => answers[name].status === 200)).not.toEqual([]);

  async function compare(name) {
    const reply = await resend(gateway, exchanges[name]);
    const difference = differences[name] ?? name;
    const label = `${name} (${reply.text.slice(0, 200)})`;
    if (typeof difference === 'number') return expect.soft(reply.status, label).toBe(difference);
    const answer = answers[difference];
    if (answer.status !== 200) return expect.soft(statusesFor(answer.status), label).toContain(reply.status);
    expect.soft([reply.status, meaningOf(reply)], label).toEqual([200, meaningOf(answer)]);
  }
  // The first round is a request at a time, from which the batcher learns what it may merge.
  for (const name of names) await compare(name);
  await Promise.all(names.flatMap((name) => Array.from({ length: COPIES }, () => compare(name))));
}

/** Models by name, all on the backend `peer`. */
export function modelsOn(backend, names, settings = {}) {
  return {
    backends: { peer: backend },
    models: Object.fromEntries(names.map((name) => [name, { backend: 'peer', ...settings }])),
  };
}

/**
 * Runs `work`, which sends `rows` rows, until the metrics show that they went in fewer calls than that. A cold batcher
 * merges nothing, so that may take a few rounds.
 */
export async function expectBatched(gateway, model, rows, work) {
  const read = (part) => gateway.metric(`tensorgate_batch_rows_${part}`, { model });
  let calls = rows;
  for (let round = 0; round < 5 && calls >= rows; round++) {
    const [rowsBefore, callsBefore] = [await read('sum'), await read('count')];
    await work();
    expect((await read('sum')) - rowsBefore).toBeGreaterThanOrEqual(rows);
    calls = (await read('count')) - callsBefore;
  }
  expect(calls).toBeLessThan(rows);
}

/** 64 iris rows of all three species, and the matching entries of anything that has one per row. */
export const sample = (perRow) => perRow.filter((_, at) => at % 2 === 0).slice(6, 70);
