import { afterAll, beforeAll, expect, test } from 'vitest';
import { saveConfig, serveCommand, tensorgate } from '../support/command.js';
import { expectBatched } from './parity.js';
import { startMlflow, startMlserver } from './peers/index.js';

let mlflow: Awaited<ReturnType<typeof startMlflow>>;
let mlserver: Awaited<ReturnType<typeof startMlserver>>;

beforeAll(async () => {
  mlflow = await startMlflow('forest');
  mlserver = await startMlserver({ models: ['forest'] });
});

afterAll(() => Promise.all([mlflow?.stop(), mlserver?.stop()]));

async function verdictsOf(file) {
  const { code, stdout } = await tensorgate('check', '-c', file, '--json');
  expect(code).toBe(0);
  return Object.fromEntries(JSON.parse(stdout).models.map(({ model, batching }) => [model, batching.verdict]));
}

/** Sends every iris row in a request of its own, all at once. */
async function expectRightAndBatched(gateway, model) {
  const { rows, forest } = mlflow.expected;
  await expectBatched(gateway, model, rows.length, async () => {
    const replies = await Promise.all(
      rows.map((row) => gateway.post(`/mlflow/${model}/invocations`, { inputs: [row] })),
    );
    expect(replies.flatMap(({ json }) => json.predictions.flat())).toEqual(forest.predict);
  });
}

test('init, check and serve lead from two running servers to right, batched predictions', async () => {
  const { stdout: yaml } = await tensorgate('init', mlflow.url, mlserver.url, '--example', '[5.1, 3.5, 1.4, 0.2]');
  expect(await verdictsOf(saveConfig(yaml))).toEqual({ model: 'safe', forest: 'safe' });

  const gateway = await serveCommand(['-c', saveConfig(yaml.replaceAll('batching: false', 'batching: true'))]);
  await expectRightAndBatched(gateway, 'model');
  await expectRightAndBatched(gateway, 'forest');
});

test('with no example, neither is called safe', async () => {
  const { stdout: yaml } = await tensorgate('init', mlflow.url, mlserver.url);
  expect(await verdictsOf(saveConfig(yaml))).toEqual({ model: 'untested', forest: 'untested' });
});

test('serve takes the URLs themselves, gRPC too', async () => {
  const gateway = await serveCommand([`${mlflow.url}/invocations`, mlserver.grpcUrl, '--model', 'iris', '--batching']);
  await expectRightAndBatched(gateway, 'iris');
  await expectRightAndBatched(gateway, 'forest');
});
