import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { Client } from 'undici';

// Sends liveness probes and small requests from a thread of its own, and gives their waits whenever it is asked.

const { url, path, body, expected, headers } = workerData;
let waits = { live: [], small: [] };

async function probe(kind, request, wanted) {
  const client = new Client(url);
  for (;;) {
    const sentAt = performance.now();
    const text = await (await client.request(request)).body.text();
    if (!text.includes(wanted)) throw new Error(`${request.path} answered ${text}`);
    // A stall holds up every request that would have been sent during it.
    for (let ms = performance.now() - sentAt; ms > 0; ms -= 10) waits[kind].push(ms);
    await sleep(10);
  }
}

parentPort.on('message', () => {
  parentPort.postMessage(waits);
  waits = { live: [], small: [] };
});
await Promise.all([
  probe('live', { method: 'GET', path: '/v2/health/live' }, 'true'),
  probe('small', { method: 'POST', path, body, headers }, expected),
]);
