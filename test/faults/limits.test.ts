import { expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { startV2 } from '../support/v2.js';

test('a backend has 3 s for a readiness request', async () => {
  const server = await startServer(() => new Promise(() => {}));
  const gateway = await startModel({ type: 'v2', url: server.url });
  expect((await gateway.get('/v2/models/m/ready')).status).toBeGreaterThanOrEqual(400);
  expect(server.requests.map(({ path }) => path)).toContain('/v2/models/m/ready');
});

test('a tensor has at most 32 dimensions', async () => {
  const gateway = await startModel((await startV2()).backend, { batching: true });
  const ofRank = (rank) =>
    gateway.post('/seldon/m/predict', { data: { tensor: { shape: Array(rank).fill(1), values: [1] } } });
  expect((await ofRank(32)).status).toBe(200);
  expect((await ofRank(33)).status).toBe(400);
});
