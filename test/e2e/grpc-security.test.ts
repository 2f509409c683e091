import { describe, expect, test } from 'vitest';
import { Services } from '../../src/server/grpc/services.js';
import { startModel } from '../support/gateway.js';
import { connect, eventually, inferRequest, startGrpcModel, startV2Grpc, status } from '../support/grpc.js';
import { makeCertificates } from '../support/tls.js';
import { doubling, rowsRequest, tensor } from '../support/v2.js';

const REQUEST = inferRequest([tensor('x', 'FP32', [1, 1], [1])]);

describe('with API keys', () => {
  async function start(key = {}) {
    const { backend } = await startV2Grpc(doubling);
    const models = { m: { backend: 'b' }, hidden: { backend: 'b' } };
    return startGrpcModel(backend, {}, { models, auth: { keys: [{ key: 'k', ...key }] } });
  }
  const headers = { 'x-api-key': 'k' };

  test('of all the methods, only the health probes answer without one', async () => {
    const { grpc, server } = await start();
    const { methods } = new Services(server.runtime);
    const refused = async ({ path, responseStream }, sent) => {
      const method = { path, responseDeserialize: (bytes) => bytes };
      if (!responseStream) return (await grpc.call(method, Buffer.alloc(0), sent)).code === status.UNAUTHENTICATED;
      const stream = grpc.stream(method, sent).end(Buffer.alloc(0));
      stream.once('data', () => stream.cancel());
      return (await stream.done).code === status.UNAUTHENTICATED;
    };
    const open = [];
    for (const method of methods) {
      if (!(await refused(method, { headers: { 'x-api-key': 'wrong' } }))) open.push(method.path);
      expect([method.path, await refused(method, {})]).toEqual([method.path, !open.includes(method.path)]);
      expect([method.path, await refused(method, { headers })]).toEqual([method.path, false]);
    }
    expect(methods.filter(({ path }) => path.includes('Reflection')).length).toBe(2);
    expect(open.sort()).toEqual([
      '/grpc.health.v1.Health/Check',
      '/grpc.health.v1.Health/List',
      '/grpc.health.v1.Health/Watch',
      '/inference.GRPCInferenceService/ServerLive',
      '/inference.GRPCInferenceService/ServerReady',
    ]);
  });

  test('a caller without one is refused before it sends its message', async () => {
    const { grpc } = await start();
    expect((await grpc.stream('ModelInfer').done).code).toBe(status.UNAUTHENTICATED);
  });

  test('a key sees only its models, and is held to its rate', async () => {
    const { grpc } = await start({ models: ['m'], rateLimit: { perSecond: 0.01, burst: 2 } });
    const call = (method, request) => grpc.call(method, request, { headers: { authorization: 'Bearer k' } });
    expect((await call('RepositoryIndex', {})).reply.models.map(({ name }) => name)).toEqual(['m']);
    expect((await call('ModelInfer', { ...REQUEST, model_name: 'hidden' })).code).toBe(status.PERMISSION_DENIED);
    expect((await call('GetModelStatus', { model_spec: { name: 'hidden' } })).code).toBe(status.PERMISSION_DENIED);
    expect((await call('ModelInfer', REQUEST)).code).toBe(status.OK);
    expect(await call('ModelInfer', REQUEST)).toMatchObject({
      code: status.RESOURCE_EXHAUSTED,
      headers: { 'retry-after': expect.any(String) },
    });
  });

  test('an open stream ends when its key is withdrawn', async () => {
    const { grpc, reload, config } = await start();
    const stream = grpc.stream('ModelStreamInfer', { headers });
    stream.write(REQUEST);
    await eventually(() => stream.replies.length).toBe(1);
    await reload({ ...config, auth: { keys: [{ key: 'another' }] } });
    stream.write(REQUEST);
    expect((await stream.done).code).toBe(status.UNAUTHENTICATED);
  });
});

describe('TLS', () => {
  const live = async (port, tls) => (await connect(port, { tls }).call('ServerLive')).code;

  test('the port serves the certificate of server.tls, and a renewed one after a reload', async () => {
    const [first, second] = [makeCertificates(), makeCertificates()];
    const { backend } = await startV2Grpc(doubling);
    const { grpcPort, reload, config } = await startGrpcModel(backend, {}, { server: { tls: first.server } });
    expect((await connect(grpcPort, { tls: { ca: first.pem.ca } }).call('ModelInfer', REQUEST)).code).toBe(status.OK);
    expect(await live(grpcPort, undefined)).toBe(status.UNAVAILABLE);
    expect(await live(grpcPort, { ca: second.pem.ca })).toBe(status.UNAVAILABLE);
    await reload({ ...config, server: { grpcPort: 0, tls: second.server } });
    expect(await live(grpcPort, { ca: second.pem.ca })).toBe(status.OK);
  });

  test('clientCa demands a certificate from that authority', async () => {
    const [{ ca, server, pem }, stranger] = [makeCertificates(), makeCertificates()];
    const { backend } = await startV2Grpc(doubling);
    const { grpcPort } = await startGrpcModel(backend, {}, { server: { tls: { ...server, clientCa: ca } } });
    expect(await live(grpcPort, { ca: pem.ca, ...pem.client })).toBe(status.OK);
    expect(await live(grpcPort, { ca: pem.ca })).toBe(status.UNAVAILABLE);
    expect(await live(grpcPort, { ca: pem.ca, ...stranger.pem.client })).toBe(status.UNAVAILABLE);
  });

  test.each(['grpcs://127.0.0.1', 'https://localhost'])(
    'a backend at %s is verified, and shown a certificate',
    async (origin) => {
      const [{ ca, client, pem }, stranger] = [makeCertificates(), makeCertificates()];
      const { port } = await startV2Grpc(doubling, { tls: { ...pem.server, ca: pem.ca } });
      const statusWith = async (tls) => {
        const gateway = await startModel({ type: 'v2-grpc', url: `${origin}:${port}`, tls });
        return (await gateway.post('/v2/models/m/infer', rowsRequest([[1]]))).status;
      };
      expect(await statusWith({ ca, ...client })).toBe(200);
      expect(await statusWith({ ca, ...client, serverName: 'localhost' })).toBe(200);
      expect(await statusWith({ ca, ...client, serverName: 'other.test' })).toBe(502);
      expect(await statusWith({ ca: stranger.ca, ...client })).toBe(502);
      expect(await statusWith({ ca })).toBe(502);
    },
  );
});
