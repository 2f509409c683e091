import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { scratchFolder, serveCommand } from '../support/command.js';
import { ROOT, startGateway } from '../support/gateway.js';
import { client } from '../support/http.js';
import { tensor } from '../support/v2.js';
import { runClient } from './clients.js';
import { writeEnsemble } from './peers/ensemble.js';
import { startMlflow, startMlserver, startTriton } from './peers/index.js';

function serveExample(name) {
  return serveCommand(['--config', join(ROOT, 'config/examples', name, 'gateway.yaml')]);
}

test('the cascade example asks MLflow only about the rows that MLServer is unsure of', async () => {
  const [quick, careful] = [await startMlserver({ models: ['forest'] }), await startMlflow()];
  onTestFinished(() => Promise.all([quick.stop(), careful.stop()]));
  vi.stubEnv('QUICK_URL', quick.url);
  vi.stubEnv('CAREFUL_URL', careful.url);
  const gateway = await serveExample('cascade');
  const { rows, forest } = quick.expected;
  const answers = await Promise.all(rows.map(async (flower) => (await gateway.post('/json/species', { flower })).json));
  const confidences = forest.predict_proba.map((scores) => Math.max(...scores));
  expect(answers).toEqual(forest.predict.map((label, at) => ({ label, confidence: confidences[at] })));
  const unsure = confidences.filter((confidence) => confidence < 0.9).length;
  expect(unsure).toBeGreaterThan(0);
  expect(await gateway.metric('tensorgate_step_rows_total', { step: 'careful' })).toBe(unsure);
});

test('the text example sorts messages that it was not trained on', async () => {
  vi.stubEnv('HF_HOME', scratchFolder());
  const gateway = await serveExample('topics');
  const texts = ['I was billed twice this month.', 'The package never arrived.', 'I forgot my username.'];
  const { json } = await gateway.post(
    '/json/topic',
    texts.map((text) => ({ text })),
  );
  expect(json.map(({ topic }) => topic)).toEqual(['billing', 'delivery', 'account']);
});

describe('beside Triton', () => {
  const peers = {};
  beforeAll(async () => {
    peers.triton = await startTriton({ ensemble: true });
  });
  afterAll(() => peers.triton?.stop());
  const requestOf = (rows) => ({
    inputs: [
      tensor(
        'mm',
        'FP32',
        [rows.length, 4],
        rows.flat().map((cm) => 10 * cm),
      ),
    ],
  });

  test('the same repository gives the same metadata and answers', async () => {
    const root = scratchFolder();
    await writeEnsemble(root, 'onnxruntime');
    const sides = [await serveCommand([root]), client(peers.triton.url)];
    onTestFinished(sides[1].close);
    const { rows } = peers.triton.expected;
    const ask = async (side) => {
      const replies = await Promise.all(
        [rows, ...rows.map((row) => [row])].map((some) => side.post('/v2/models/flower/infer', requestOf(some))),
      );
      const exact = ({ name, datatype, shape, data }) => [name, { datatype, shape, data: data.map(Math.fround) }];
      return [
        (await side.get('/v2/models/flower')).json,
        ...replies.map(({ json }) => Object.fromEntries(json.outputs.map(exact))),
      ];
    };
    expect(await ask(sides[0])).toEqual(await ask(sides[1]));
  });

  test.each(['v2', 'v2-grpc'])(
    'tritonclient unloads, loads and reads statistics through a %s backend',
    async (type) => {
      const url = type === 'v2' ? peers.triton.url : `grpc://${peers.triton.grpcUrl}`;
      const gateway = await startGateway({
        server: { grpcPort: 0 },
        backends: { b: { type, url, modelControl: true } },
        models: { flower: { backend: 'b' } },
      });
      expect((await gateway.post('/v2/models/flower/infer', requestOf([[1, 2, 3, 4]]))).status).toBe(200);
      const addresses = { http: `127.0.0.1:${gateway.port}`, grpc: `127.0.0.1:${gateway.grpcPort}` };
      const expected = { ready: [false, true], requests: 1 };
      expect(await runClient('clients', 'triton_control.py', addresses)).toEqual({ http: expected, grpc: expected });
    },
  );
});
