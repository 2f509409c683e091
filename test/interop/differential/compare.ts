import { isDeepStrictEqual } from 'node:util';
import { openGateway } from '../../support/gateway.js';
import { client } from '../../support/http.js';
import { Dice } from './cells.js';

/** How many requests of one style are in flight at once. */
const CROWD = 10;

/** The ways in which the gateway means to differ, by the names that docs/compatibility.md gives them. */
export const DELIBERATE = {
  'Corrupted value': (theirs, ours) =>
    theirs.status === 200 &&
    ours.status === 400 &&
    /is not a valid (U?INT|FP|BOOL)|which BOOL cannot hold|would read as false/.test(ours.text),
  'Garbled strings': (_, ours, { marks, body }) =>
    marks &&
    ours.status === 200 &&
    JSON.parse(body.replace(/NaN|Infinity/g, '0')).inputs.some(
      ({ datatype, parameters, data }) =>
        datatype === 'BYTES' && (!parameters || data.some?.((cell) => cell instanceof Object)),
    ),
  'Empty last column': (_, ours, { mends, body }) => mends && ours.status === 200 && /^(.*,\r?(\n|$))+$/.test(body),
  'One line of CSV': (_, ours, { squeezes, headers, body }) =>
    squeezes && ours.status === 200 && headers['content-type'] === 'text/csv' && !body.trim().includes('\n'),
  'Clearer refusal': (theirs, ours) => theirs.status >= 400 && ours.status === 400,
  "Model's failure": (theirs, ours, { typed }) => typed && theirs.status >= 500 && ours.status === 502,
  'Mended request': (theirs, ours, { mends }) => mends && theirs.status >= 400 && ours.status === 200,
};

/** What a caller can tell from a reply. Typed replies are written anew, so there the spelling does not count. */
function meaningOf({ status, text }) {
  if (status !== 200) return status;
  try {
    const { outputs, id } = JSON.parse(text);
    return outputs
      ? { id, outputs: outputs.map(({ name, datatype, shape, data }) => [name, datatype, shape, data]) }
      : JSON.parse(text);
  } catch {
    return text;
  }
}

/**
 * Sends `count` seeded requests straight to a server, and then through a gateway of each setup with batching off and
 * on. A setup is `{ name, backend, model }`, and flags for the deliberate differences that it may show.
 */
export async function differ({ url, path, style, setups, count, seed }) {
  const dice = new Dice(seed);
  // Some servers drop the connection after an error.
  const server = client(url, { pipelining: 0 });
  const gateways = [];
  for (const { backend, model, name, ...traits } of setups) {
    for (const batching of [false, { maxInFlight: 1 }]) {
      const gateway = await openGateway({
        backends: { b: backend },
        models: { [name]: { backend: 'b', batching, ...model } },
      });
      gateways.push({
        gateway,
        traits,
        label: JSON.stringify({ ...backend, url: undefined, ...model, batching: Boolean(batching) }),
      });
    }
  }
  const result = { sent: 0, answered: 0, mergedCalls: 0, deliberate: {}, differences: [] };
  try {
    for (; result.sent < count; result.sent += CROWD) {
      const requests = dice.times(CROWD, style(dice));
      const sendAll = ({ post }) => Promise.all(requests.map(({ body, headers }) => post(path, body, headers)));
      const direct = await sendAll(server);
      result.answered += direct.filter(({ status }) => status === 200).length;
      for (const { gateway, traits, label } of gateways) {
        for (const [at, ours] of (await sendAll(gateway)).entries()) {
          const theirs = direct[at];
          if (isDeepStrictEqual(meaningOf(theirs), meaningOf(ours))) continue;
          const [reason] =
            Object.entries(DELIBERATE).find(([, fits]) => fits(theirs, ours, { ...traits, ...requests[at] })) ?? [];
          if (reason) result.deliberate[reason] = (result.deliberate[reason] ?? 0) + 1;
          else
            result.differences.push({
              label,
              ...requests[at],
              theirs: `${theirs.status} ${theirs.text}`,
              ours: `${ours.status} ${ours.text}`,
            });
        }
      }
    }
    for (const { gateway } of gateways) {
      // No request has more than three rows.
      result.mergedCalls +=
        (await gateway.metric('tensorgate_batch_rows_count')) -
        (await gateway.metric('tensorgate_batch_rows_bucket', { le: 4 }));
    }
  } finally {
    await Promise.all([server.close(), ...gateways.map(({ gateway }) => gateway.close())]);
  }
  // The shortest first, as the nearest to a unit test.
  result.differences.sort((a, b) => a.body.length - b.body.length);
  return result;
}
