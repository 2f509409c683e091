import { copyFile, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { ROOT, startGateway } from '../support/gateway.js';
import { only, recorded } from '../support/recorded.js';
import { tensor } from '../support/v2.js';
import { direct, expectBatched, expectParity, modelsOn, usePeer } from './parity.js';
import { run } from './peers/environment.js';
import { resnet, startTorchserve } from './peers/index.js';

function start(peer, backend = {}, settings = {}) {
  const models = ['double', 'describe', 'quadruple'];
  return startGateway(modelsOn({ type: 'torchserve', url: peer.url, ...backend }, models, settings));
}

describe('a plain server', () => {
  const peer = usePeer(() => startTorchserve({ workflow: true, resnet: true }));

  test.each([false, true])('predictions, explanations and a workflow are equal, with batching %s', async (batching) => {
    const exchanges = only(recorded('torchserve'), ({ request }) => !request.management);
    await expectParity(peer, await start(peer, {}, { batching }), exchanges);
  });

  test("a V2 caller's rows go as an item each", async () => {
    const gateway = await start(peer);
    const { json } = await gateway.post('/v2/models/double/infer', {
      inputs: [tensor('x', 'FP32', [3, 2], [1, 2, 3, 4, 5, 6.5])],
    });
    expect(json.outputs).toEqual([tensor('predictions', 'FP64', [3, 2], [2, 4, 6, 8, 10, 13])]);
  });

  test('a KServe caller gets explanations', async () => {
    const gateway = await start(peer);
    const { json } = await gateway.post('/v1/models/double:explain', { instances: [[1, 3]] });
    expect(json).toEqual({ explanations: [[0.25, 0.75]] });
  });

  test("the migration page's config ranks a photo as TorchServe's image classifier does", async () => {
    const { onnxPath, labelsPath, photoPath, expected } = await resnet();
    const page = await readFile(join(ROOT, 'docs/migrate-torchserve.md'), 'utf8');
    const dir = await mkdtemp(join(tmpdir(), 'migration-'));
    onTestFinished(() => rm(dir, { recursive: true }));
    await copyFile(onnxPath, join(dir, 'resnet.onnx'));
    await copyFile(labelsPath, join(dir, 'labels.txt'));
    // The page's paths are relative to its config file.
    const config = parse(/```yaml\n(.*?)```/s.exec(page)![1], (key, value) =>
      key === 'path' || key === 'labels' ? join(dir, value) : value,
    );
    const gateway = await startGateway(config);

    const classify = async ({ url }) =>
      JSON.parse(await run('curl', ['-sS', '-T', photoPath, `${url}/predictions/resnet`]));
    const [before, after] = [await classify(peer), await classify(gateway)];
    expect(Object.keys(before)).toEqual(Object.keys(expected));
    expect(Object.keys(after)).toEqual(Object.keys(before));
    for (const label in before) expect(Math.abs(after[label] - before[label]), label).toBeLessThan(0.02);
  });
});

describe('a server with the json envelope and token auth', () => {
  const peer = usePeer(() => startTorchserve({ envelope: 'json', tokenAuth: true }));
  const backend = () => ({ envelope: 'json', token: peer.keys.inference });

  test.each([false, true])('callers need no token, and get the direct answers, with batching %s', async (batching) => {
    const gateway = await start(peer, backend(), { batching });
    const exchanges = recorded('torchserve', 'json envelope');
    const headers = { authorization: `Bearer ${peer.keys.inference}` };
    for (const { request } of [exchanges.instances, exchanges['instances, explain']]) {
      const body = JSON.parse(request.body);
      const answer = await direct(peer.url).post(request.path, body, headers);
      expect(answer.status).toBe(200);
      expect((await gateway.post(request.path, body)).json).toEqual(answer.json);
    }
  });

  test('64 callers with a bare item each share envelopes', async () => {
    const gateway = await start(peer, backend(), { batching: true });
    const items = Array.from({ length: 64 }, (_, at) => [at, 1]);
    await expectBatched(gateway, 'double', 64, async () => {
      const replies = await Promise.all(items.map((item) => gateway.post('/predictions/double', item)));
      expect(replies.map(({ json }) => json)).toEqual(items.map(([at]) => [2 * at, 2]));
    });
  });

  test("a wrong token is the gateway's fault, not the caller's", async () => {
    const gateway = await start(peer, { envelope: 'json', token: 'expired' });
    const reply = await gateway.post('/predictions/double', { instances: [[1]] });
    expect([reply.status, reply.json.message]).toEqual([502, expect.stringMatching(/credentials|token/i)]);
  });
});
