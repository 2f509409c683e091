import { PassThrough } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { BodyReader } from '../../src/server/http/body.js';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { startV2, tensor } from '../support/v2.js';

const MiB = 2 ** 20;

test('a backend has 3 s for a readiness request', async () => {
  const server = await startServer(() => new Promise(() => {}));
  const gateway = await startModel({ type: 'v2', url: server.url });
  expect((await gateway.get('/v2/models/m/ready')).status).toBeGreaterThanOrEqual(400);
  expect(server.requests.map(({ path }) => path)).toContain('/v2/models/m/ready');
});

test('unfinished bodies share 256 MiB, and a small one still gets through', async () => {
  const reader = new BodyReader();
  const large = Buffer.alloc(32 * MiB);
  const begin = (chunk) => {
    const stream = new PassThrough();
    stream.write(chunk);
    return { stream, body: reader.read(stream, {}, 64 * MiB) };
  };
  const held = Array.from({ length: 8 }, () => begin(large));
  await turn();
  await expect(begin(large).body).rejects.toMatchObject({ status: 503 });
  const sizeOf = async ({ stream, body }) => stream.end() && (await body).length;
  expect(await sizeOf(begin(Buffer.alloc(100)))).toBe(100);
  expect(await sizeOf(held[0])).toBe(large.length);
  expect(await sizeOf(begin(large))).toBe(large.length);
});

test('a tensor has at most 32 dimensions', async () => {
  const gateway = await startModel((await startV2()).backend, { batching: true });
  const ofRank = (rank) =>
    gateway.post('/v2/models/m/infer', { inputs: [tensor('x', 'FP32', Array(rank).fill(1), [1])] });
  expect((await ofRank(32)).status).toBe(200);
  expect((await ofRank(33)).status).toBe(400);
});
