import { isDeepStrictEqual } from 'node:util';
import { onTestFinished } from 'vitest';
import { client } from '../support/http.js';
import { rowsRequest } from '../support/v2.js';
import { until } from './processes.js';

/**
 * Busy clients of models that double their input, each on a connection of its own and with values of its own.
 * Anything but the right answer is a fault. `excuse` may accept an error, which also ends that client.
 */
export function startLoad(url, { clients = 64, modelOf = (_caller) => 'm', excuse = (_error) => false } = {}) {
  const faults = [];
  const answers = [];
  let running = true;

  /** The gateway gives a backend 3 s for its metadata, which a fake one that shares a process with the load may miss. */
  async function fetchSignatures() {
    const http = client(url);
    for (const model of new Set(Array.from({ length: clients }, (_, caller) => modelOf(caller)))) {
      await until(async () => (await http.get(`/v2/models/${model}`)).status === 200);
    }
    await http.close();
  }

  async function loop(caller) {
    const http = client(url, { connections: 1 });
    const model = modelOf(caller);
    for (let turn = 0; running && faults.length < 100; turn++) {
      const [id, row] = [`${caller}-${turn}`, [caller, turn, 0.5, -1]];
      try {
        const reply = await http.post(`/v2/models/${model}/infer`, rowsRequest([row], { id }));
        const got = reply.status === 200 && [reply.json.id, reply.json.outputs[0].data];
        if (isDeepStrictEqual(got, [id, row.map((value) => 2 * value)])) answers.push({ model, ...reply.headers });
        else faults.push(`${id}: ${reply.status} ${reply.text}`);
      } catch (error) {
        if (excuse(error)) break;
        faults.push(`${id}: ${error.code} ${error.message}`);
      }
    }
    await http.close();
  }

  const ended = fetchSignatures().then(() => Promise.all(Array.from({ length: clients }, (_, caller) => loop(caller))));
  const stop = async () => {
    running = false;
    await ended;
  };
  onTestFinished(() => void stop().catch(() => {}));
  return {
    faults,
    /** The model and the reply headers of each right answer. */
    answers,
    ended,
    stop,
    /** Waits for more right answers of some kind, and fails at the first fault. */
    more(count, counts = (_answer) => true) {
      const from = answers.length;
      return until(() => {
        if (faults.length > 0) throw new Error(faults.slice(0, 5).join('\n'));
        return answers.slice(from).filter(counts).length >= count;
      });
    },
  };
}
