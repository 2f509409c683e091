import { beforeAll, expect, test } from 'vitest';
import { openGateway } from '../support/gateway.js';
import { openServer } from '../support/server.js';
import { v2Handler } from '../support/v2.js';
import { runClient } from './clients.js';
import { sample } from './parity.js';
import { forestOnnx } from './peers/index.js';

const KEY = 'team-key';
const seen = { labels: [], report: {} };

// The SDK takes long to import, so one run makes every call.
beforeAll(async () => {
  const { path, expected } = await forestOnnx();
  const failing = await openServer(
    v2Handler((_, { path }) => ({ status: path.includes('overloaded') ? 503 : 500, body: { error: 'it broke' } })),
  );
  const gateway = await openGateway({
    backends: { file: { type: 'onnx', path }, failing: { type: 'v2', url: failing.url } },
    models: {
      forest: { backend: 'file', defaultOutputs: ['label'], batching: true },
      throws: { backend: 'failing' },
      overloaded: { backend: 'failing' },
    },
    auth: { keys: [{ key: KEY }] },
  });
  try {
    const job = { url: gateway.url, key: KEY, rows: sample(expected.rows) };
    seen.labels = sample(expected.forest.predict);
    seen.report = await runClient('clients', 'sagemaker_runtime.py', job);
  } finally {
    await gateway.close();
    await failing.close();
  }
});

test("boto3's access key id is the API key, and its body needs no Content-Type", () => {
  const { type, body } = seen.report['no content type'];
  expect([type, JSON.parse(body)]).toEqual(['application/json', seen.labels]);
});

const FORMATS = ['csv', 'json', 'jsonlines', 'npy'];

test.each(FORMATS.flatMap((sent) => FORMATS.map((read) => `${sent} to ${read}`)))("the SDK's Predictor: %s", (pair) => {
  expect(seen.report.pairs[pair]).toEqual(seen.labels);
});

test.each([
  ['bad input', { exception: 'ValidationError', message: expect.stringContaining('[-1,4]') }],
  ['unknown endpoint', { exception: 'ValidationError', message: expect.stringContaining('"missing"') }],
  ['model throws', { exception: 'ModelError', original: 502, message: expect.stringContaining('it broke') }],
  ['overloaded', { exception: 'ServiceUnavailable' }],
  ['wrong key', { code: 'AccessDeniedException' }],
])('boto3 raises a typed error: %s', (name, error) => {
  expect(seen.report[name]).toMatchObject(error);
});
