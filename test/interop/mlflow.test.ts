import { beforeAll, describe, expect, test } from 'vitest';
import { startGateway, startModel } from '../support/gateway.js';
import { recorded } from '../support/recorded.js';
import { tensor } from '../support/v2.js';
import { expectBatched, expectParity, sample, usePeer } from './parity.js';
import { forestOnnx, startMlflow, startMlflow1 } from './peers/index.js';

// A first run installs this, for which a test's own time limit is too short.
beforeAll(() => forestOnnx());

const MODES = [false, true].flatMap((batching) => [false, true].map((mlmodel) => ({ batching, mlmodel })));

describe.each([
  { type: 'mlflow', startPeer: startMlflow },
  { type: 'mlflow1', startPeer: startMlflow1 },
])('$type', ({ type, startPeer }) => {
  /** The gateway in the server's place: its root speaks the same generation. */
  function start(peer, { batching, mlmodel }) {
    const backend = { type, url: peer.url, mlmodel: mlmodel ? peer.mlmodelPath : undefined };
    return startModel(backend, { batching }, { mounts: [{ path: '/', protocol: type, model: 'm' }] });
  }

  describe('a tensor model', () => {
    const peer = usePeer(() => startPeer('forest'));

    test.each(MODES)('answers as it does directly: %o', async (mode) => {
      await expectParity(peer, await start(peer, mode), recorded(type, 'forest'), {
        // The gateway gives the generation that it speaks, not the server's release.
        version: 200,
      });
    });

    test.each([false, true])('batches 64 V2 callers (MLmodel file: %s)', async (mlmodel) => {
      const gateway = await start(peer, { batching: true, mlmodel });
      const { rows, forest } = peer.expected;
      const infer = (row) => gateway.post('/v2/models/m/infer', { inputs: [tensor('x', 'FP64', [1, 4], row)] });
      await expectBatched(gateway, 'm', 64, async () => {
        const replies = await Promise.all(sample(rows).map(infer));
        expect(replies.map(({ json }) => json.outputs)).toEqual(
          sample(forest.predict).map((label) => [tensor('predictions', 'INT64', [1], [label])]),
        );
      });
    });

    /** Sends every iris row to MLflow with an ONNX file as its shadow, and gives the shadow's labels and counts. */
    async function shadowedBy(path) {
      const gateway = await startGateway({
        backends: { old: { type, url: peer.url }, new: { type: 'onnx', path } },
        models: { m: { backend: 'old', shadow: { model: 'onnx' } }, onnx: { backend: 'new' } },
      });
      const { rows, forest } = peer.expected;
      for (const [at, row] of sample(rows).entries()) {
        const { json } = await gateway.post(`/${type}/m/invocations`, { inputs: [row] });
        expect(json.predictions ?? json).toEqual([sample(forest.predict)[at]]);
      }
      const count = (labels) => gateway.metric('tensorgate_shadow_comparisons_total', labels);
      await expect.poll(() => count({}), { timeout: 30_000 }).toBe(64);
      const { json } = await gateway.post('/v1/models/onnx:predict', { inputs: sample(rows) });
      return {
        differing: sample(forest.predict).filter((label, at) => label !== json.outputs.label[at]).length,
        agree: await count({ result: 'agree' }),
        disagree: await count({ result: 'disagree' }),
      };
    }

    test('agrees in full with its own ONNX export as a shadow', async () => {
      expect(await shadowedBy((await forestOnnx()).path)).toEqual({ differing: 0, agree: 64, disagree: 0 });
    });

    test('disagrees with another model on exactly the rows that they label differently', async () => {
      const { differing, ...counts } = await shadowedBy((await forestOnnx()).stumpPath);
      expect(differing).toBeGreaterThan(0);
      expect(counts).toEqual({ agree: 64 - differing, disagree: differing });
    });
  });

  describe('a table model', () => {
    const peer = usePeer(() => startPeer('table'));

    test.each(MODES)('answers as it does directly: %o', async (mode) => {
      await expectParity(peer, await start(peer, mode), recorded(type, 'table'), {
        // MLflow would cut 1.7 down to 1.
        ...(mode.mlmodel && { 'fraction in a long': 400 }),
      });
    });

    test.each(MODES)('serves Seldon, plain JSON and both generations of MLflow callers: %o', async (mode) => {
      const gateway = await start(peer, mode);
      const columns = ['city', 'age', 'income'];
      const data = [['Tromsø', 31, 52.5]];
      const replies = await Promise.all([
        gateway.post('/seldon/m/predict', { data: { names: columns, ndarray: data } }),
        gateway.post('/json/m', { city: 'Tromsø', age: 31, income: 52.5 }),
        gateway.post('/mlflow/m/invocations', { dataframe_split: { columns, data } }),
        gateway.post('/mlflow1/m/invocations', { columns, data }),
      ]);
      const answer = { score: 83.5, city: 'TROMSØ' };
      expect(replies.map(({ json }) => json)).toEqual([
        { data: { names: ['score', 'city'], ndarray: [[83.5, 'TROMSØ']] }, meta: {} },
        answer,
        { predictions: [answer] },
        [answer],
      ]);
    });
  });

  describe('a model without a signature', () => {
    const peer = usePeer(() => startPeer('dtypes'));

    test.each(MODES)('is handed the same container and dtypes as directly: %o', async (mode) => {
      await expectParity(peer, await start(peer, mode), recorded(type, 'dtypes'));
    });
  });
});
