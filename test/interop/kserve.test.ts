import { describe, expect, test } from 'vitest';
import { startGateway } from '../support/gateway.js';
import { only, recorded } from '../support/recorded.js';
import { tensor } from '../support/v2.js';
import { runClient } from './clients.js';
import { direct, expectBatched, expectParity, modelsOn, sample, usePeer } from './parity.js';
import { startKserve } from './peers/index.js';

const peer = usePeer(startKserve);
const start = (type, batching) =>
  startGateway(modelsOn({ type, url: peer.url }, ['forest', 'echo', 'mirror'], { batching }));

describe.each([false, true])('with batching %s', (batching) => {
  test('V1 answers as it does directly', async () => {
    const exchanges = only(recorded('kserve'), (_, name) => name.startsWith('v1'));
    const gateway = await start('kserve-v1', batching);
    expect((await gateway.get('/v1/models')).json).toMatchObject((await direct(peer.url).get('/v1/models')).json);
    await expectParity(peer, gateway, exchanges, {
      // This is TF Serving's route, which KServe lacks.
      'v1 metadata': 200,
      // At the root it has OpenAI's keys too.
      'v1 model list': 200,
    });
  });

  test('V2 answers as it does directly', async () => {
    const exchanges = only(recorded('kserve'), ({ request }) => /^\/v2.*(infer|live|ready|models)$/.test(request.path));
    await expectParity(peer, await start('v2', batching), exchanges);
  });
});

test.each(['kserve-v1', 'v2'])('64 MLflow callers share calls to a %s backend', async (type) => {
  const gateway = await start(type, true);
  const { rows, forest } = peer.expected;
  await expectBatched(gateway, 'forest', 64, async () => {
    const calls = sample(rows).map((row) => gateway.post('/mlflow/forest/invocations', { inputs: [row] }));
    const answers = (await Promise.all(calls)).map(({ json }) => json);
    expect(answers).toEqual(sample(forest.predict).map((label) => ({ predictions: [label] })));
  });
});

test('FP16 in JSON reaches KServe, which takes it only in binary', async () => {
  const gateway = await start('v2', false);
  const half = tensor('x', 'FP16', [1, 2], [1.5, -2]);
  expect((await gateway.post('/v2/models/echo/infer', { inputs: [half] })).json.outputs).toEqual([half]);
});

test.each([
  { type: 'kserve-v1', batching: false },
  { type: 'v2', batching: true },
])("KServe's client works over V1 and V2 in front of a $type backend", async ({ type, batching }) => {
  const gateway = await start(type, batching);
  const labels = sample(peer.expected.forest.predict);
  const explain = type === 'kserve-v1';
  // At the root, a model's V1 status is TF Serving's unless its backend is KServe's own V1.
  const v1Url = explain ? gateway.url : `${gateway.url}/kserve-v1/forest`;
  const job = { v1Url, rootUrl: gateway.url, rows: sample(peer.expected.rows), explain };
  expect(await runClient('kserve', 'kserve_rest.py', job)).toEqual({
    v1: {
      health: [true, true],
      predict: { predictions: labels },
      ...(explain && { explain: { predictions: labels, explanations: labels.map(() => expect.any(Array)) } }),
      missing: 404,
    },
    v2: { health: [true, true, true], json: { id: 'r1', labels }, binary: { id: 'r1', labels } },
  });
});
