import { beforeAll, describe, expect, test } from 'vitest';
import { startGateway, startModel } from '../support/gateway.js';
import { recorded } from '../support/recorded.js';
import { tensor } from '../support/v2.js';
import { runClient } from './clients.js';
import { expectBatched, expectParity, sample, usePeer } from './parity.js';
import { forestOnnx, startSeldon } from './peers/index.js';

// A first run installs this, for which a test's own time limit is too short.
beforeAll(() => forestOnnx());

const start = (peer, batching) => startModel({ type: 'seldon', url: peer.url }, { batching });

describe('a classifier', () => {
  const peer = usePeer(() => startSeldon('forest'));

  test.each([false, true])('answers as it does directly, with batching %s', async (batching) => {
    await expectParity(peer, await start(peer, batching), recorded('seldon', 'forest'), {
      // These describe the gateway's model, under its name.
      status: 200,
      metadata: 200,
      'unknown path': 404,
    });
  });

  test('64 V2 callers share calls, and get the output that its metadata declares', async () => {
    const gateway = await start(peer, true);
    const { rows, forest } = peer.expected;
    const infer = (row) => gateway.post('/v2/models/m/infer', { inputs: [tensor('X', 'FP64', [1, 4], row)] });
    await expectBatched(gateway, 'm', 64, async () => {
      const replies = await Promise.all(sample(rows).map(infer));
      expect(replies.map(({ json }) => json.outputs)).toEqual(
        sample(forest.predict_proba).map((scores) => [tensor('probabilities', 'FP64', [1, 3], scores)]),
      );
    });
  });

  test("Seldon's client works in every form: relayed, batched, and in front of ONNX", async () => {
    const gateway = await startGateway({
      backends: { peer: { type: 'seldon', url: peer.url }, file: { type: 'onnx', path: (await forestOnnx()).path } },
      models: {
        relayed: { backend: 'peer' },
        batched: { backend: 'peer', batching: true },
        onnx: { backend: 'file', defaultOutputs: ['label'] },
      },
    });
    const { rows, forest } = peer.expected;
    const models = ['relayed', 'batched', 'onnx'];
    const job = { address: new URL(gateway.url).host, rows: sample(rows), models, feedback: 'batched' };
    const calls = ['ingress', 'microservice'].flatMap((via) =>
      ['ndarray', 'tensor', 'tftensor'].map((form) => `${via} ${form}`),
    );
    const always = (answer) => Object.fromEntries(calls.map((call) => [call, sample(answer)]));
    expect(await runClient('seldon', 'seldon_rest.py', job)).toEqual({
      relayed: always(forest.predict_proba),
      batched: { ...always(forest.predict_proba), feedback: [0.5] },
      onnx: always(forest.predict),
    });
  });
});

describe('a model that echoes any payload', () => {
  const peer = usePeer(() => startSeldon('echo'));

  test.each([false, true])('answers as it does directly, with batching %s', async (batching) => {
    await expectParity(peer, await start(peer, batching), recorded('seldon', 'echo'), { 'undeclared metadata': 200 });
  });

  test("takes a TorchServe caller's text and file", async () => {
    const gateway = await start(peer, false);
    const text = await gateway.post('/predictions/m', '東京', { 'content-type': 'text/plain' });
    expect(text.text).toBe('東京');
    const file = await gateway.post('/predictions/m', Buffer.from([0xff, 0]), { 'content-type': 'image/png' });
    expect(file.bytes).toEqual(Buffer.from([0xff, 0]));
  });
});
