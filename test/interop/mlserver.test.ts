import { beforeAll, describe, expect, test } from 'vitest';
import { startGateway } from '../support/gateway.js';
import { only, recorded } from '../support/recorded.js';
import { tensor } from '../support/v2.js';
import { runClient } from './clients.js';
import { expectBatched, expectParity, modelsOn, sample, usePeer } from './parity.js';
import { environment, startMlserver } from './peers/index.js';

const MODELS = ['forest', 'table', 'xgboost', 'lightgbm', 'mlflow-forest', 'mlflow-table', 'echo', 'onnx'];

// A first run installs this, for which a test's own time limit is too short.
beforeAll(() => environment('clients'));

const peer = usePeer(startMlserver);
const start = (settings) => startGateway(modelsOn({ type: 'v2', url: peer.url }, MODELS, settings));

describe('64 callers at once get the predictions of scikit-learn itself, in shared calls', () => {
  test('tritonclient, with the binary tensors that MLServer lacks', async () => {
    const gateway = await start({ batching: true });
    const { rows, forest } = peer.expected;
    const job = { address: new URL(gateway.url).host, rows: sample(rows) };
    await expectBatched(gateway, 'forest', 64, async () => {
      expect(await runClient('clients', 'triton_http_rows.py', job)).toEqual({
        ready: [true, true, true],
        binary: true,
        predict: sample(forest.predict),
        predict_proba: sample(forest.predict_proba),
        compressed: sample(forest.predict),
      });
    });
  });

  test.each([
    ['instances', 'predictions'],
    ['inputs', 'outputs'],
  ])('TF Serving %s', async (sent, answered) => {
    const gateway = await start({ batching: true });
    const { rows, forest } = peer.expected;
    await expectBatched(gateway, 'forest', 64, async () => {
      const calls = sample(rows).map((row) => gateway.post('/v1/models/forest:predict', { [sent]: [row] }));
      const answers = (await Promise.all(calls)).map(({ json }) => json);
      expect(answers).toEqual(sample(forest.predict).map((label) => ({ [answered]: [[label]] })));
    });
  });
});

test('a table model has the metadata that MLServer gives it', async () => {
  const exchanges = only(recorded('mlserver'), (_, name) => /table metadata|unknown model/.test(name));
  await expectParity(peer, await start({}), exchanges);
});

describe.each([false, true])('with batching %s', (batching) => {
  test('inference answers as it does directly', async () => {
    const exchanges = only(recorded('mlserver'), ({ request }) => request.path.endsWith('/infer'));
    await expectParity(peer, await start({ batching }), exchanges, {
      // The gateway serves these, which MLServer refuses.
      'infer, binary': 200,
      'mlflow tensor, wrong datatype': 'mlflow tensor',
    });
  });

  test('XGBoost answers a Seldon caller, and LightGBM a KServe one', async () => {
    const gateway = await start({ batching });
    const { rows, xgboost, lightgbm } = peer.expected;
    const seldon = await gateway.post('/seldon/xgboost/api/v1.0/predictions', { data: { ndarray: rows } });
    expect(seldon.json.data.ndarray.flat()).toEqual(xgboost.predict);
    const kserve = await gateway.post('/kserve-v1/lightgbm/v1/models/lightgbm:predict', { instances: rows });
    expect(kserve.json).toEqual({ predictions: lightgbm.predict });
  });

  test("MLflow callers' records reach a scikit-learn pipeline as a table", async () => {
    const gateway = await start({ batching });
    const { records, predict } = peer.expected.table;
    const calls = records.map((row) => gateway.post('/mlflow/table/invocations', { dataframe_records: [row] }));
    expect((await Promise.all(calls)).map(({ json }) => json)).toEqual(predict.map((n) => ({ predictions: [[n]] })));
  });

  test('the MLflow runtime takes CSV, plain JSON and params', async () => {
    const gateway = await start({ batching });
    const person = { city: 'Tromsø', age: 31, income: 52 };
    const csv = 'city,age,income\nTromsø,31,52\n';
    const replies = await Promise.all([
      gateway.post('/mlflow/mlflow-table/invocations', csv, { 'content-type': 'text/csv' }),
      gateway.post('/mlflow/mlflow-table/invocations', { dataframe_records: [person], params: { scale: 0.5 } }),
      gateway.post('/json/mlflow-table', person),
    ]);
    expect(replies.map(({ json }) => json)).toEqual([
      { predictions: [{ score: 83, city: 'TROMSØ' }] },
      { predictions: [{ score: 41.5, city: 'TROMSØ' }] },
      { score: 83, city: 'TROMSØ' },
    ]);
  });

  test('text and bytes from TF Serving callers get the codecs that MLServer needs', async () => {
    const gateway = await start({ batching });
    const inputs = { text: ['hi', '東京'], blob: [{ b64: '/wA=' }, { b64: 'aGk=' }] };
    const { json } = await gateway.post('/v1/models/echo:predict', { inputs });
    expect(json.outputs).toEqual({ text: ['hi', '東京'], blob: [[{ b64: '/wA=' }], [{ b64: 'aGk=' }]] });
  });

  test('a model without metadata can be given a datetime input in the config', async () => {
    const inputs = [{ name: 'when', datatype: 'BYTES', shape: [-1], contentType: 'datetime' }];
    const gateway = await start({ batching, inputs });
    // Python writes the zone in its own way, which shows that the text was read as a time.
    const { json } = await gateway.post('/v2/models/echo/infer', {
      inputs: [tensor('when', 'BYTES', [1], ['2024-02-29T12:00:00Z'])],
    });
    expect(json.outputs[0].data).toEqual(['2024-02-29T12:00:00+00:00']);
  });
});
