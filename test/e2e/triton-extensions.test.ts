import { expect, test } from 'vitest';
import { startGateway, startModel } from '../support/gateway.js';
import { connect, startGrpcServer, status } from '../support/grpc.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2 } from '../support/v2.js';

test('statistics count requests, rows and calls, over HTTP and gRPC', async () => {
  const { backend } = await startV2(doubling, { metadata: DOUBLING_METADATA });
  const gateway = await startModel(
    backend,
    { cache: true, inputs: DOUBLING_METADATA.inputs },
    { server: { grpcPort: 0 } },
  );
  for (const body of [rowsRequest([[1], [2]]), rowsRequest([[1], [2]]), rowsRequest([[3]]), rowsRequest([[1e39]])]) {
    await gateway.post('/v2/models/m/infer', body);
  }
  const [own] = (await gateway.get('/v2/models/m/stats')).json.model_stats;
  expect(own).toMatchObject({
    name: 'm',
    inference_count: 3,
    execution_count: 2,
    inference_stats: {
      success: { count: 3 },
      fail: { count: 1 },
      compute_infer: { count: 2 },
      cache_hit: { count: 1 },
    },
  });
  expect(own.inference_stats.success.ns).toBeGreaterThan(own.inference_stats.compute_infer.ns);
  expect(own.inference_stats.compute_infer.ns).toBeGreaterThan(0);
  expect((await gateway.get('/v2/models/stats')).json.model_stats).toEqual([own]);
  const { reply } = await connect(gateway.grpcPort).call('ModelStatistics', { name: 'm' });
  expect(reply.model_stats[0].inference_stats.success).toEqual({ count: '3', ns: `${own.inference_stats.success.ns}` });
  expect((await gateway.get('/v2/models/other/stats')).status).toBe(404);
});

test('load and unload reach every replica, and only where the config allows it', async () => {
  const handle = ({ path }) => (path.endsWith('/unload') ? { status: 400, body: { error: 'polling is on' } } : {});
  const replicas = [await startServer(handle), await startServer(handle)];
  const orders = [];
  const grpc = await startGrpcServer({ RepositoryModelLoad: (request) => orders.push(request) && {} });
  const gateway = await startGateway({
    server: { grpcPort: 0 },
    backends: {
      closed: { type: 'v2', url: replicas[0].url },
      rest: { type: 'v2', url: replicas.map(({ url }) => url), modelControl: true },
      grpc: { type: 'v2-grpc', url: grpc.url, modelControl: true },
    },
    models: {
      closed: { backend: 'closed' },
      rest: { backend: 'rest', upstreamModel: 'own' },
      grpc: { backend: 'grpc' },
    },
  });
  const client = connect(gateway.grpcPort);
  expect((await gateway.post('/v2/repository/models/closed/load')).status).toBe(403);
  expect((await client.call('RepositoryModelUnload', { model_name: 'closed' })).code).toBe(status.PERMISSION_DENIED);
  expect(replicas[0].posts()).toEqual([]);

  const parameters = { config: { string_param: '{}' }, 'file:1/a': { bytes_param: Buffer.from('abc') } };
  const spelled = { parameters: { config: '{}', 'file:1/a': 'YWJj' } };
  expect((await client.call('RepositoryModelLoad', { model_name: 'rest', parameters })).code).toBe(status.OK);
  for (const replica of replicas)
    expect(replica.posts()).toMatchObject([{ path: '/v2/repository/models/own/load', json: spelled }]);
  expect((await gateway.post('/v2/repository/models/grpc/load', spelled)).status).toBe(200);
  expect(orders).toMatchObject([{ model_name: 'grpc', parameters }]);
  const refused = await gateway.post('/v2/repository/models/rest/unload');
  expect([refused.status, refused.json.error]).toEqual([400, expect.stringContaining('polling is on')]);
});
