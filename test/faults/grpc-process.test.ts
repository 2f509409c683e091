import { expect, test } from 'vitest';
import { run, saveConfig, serveCommand } from '../support/command.js';
import { connect, inferRequest, inferTensors, startV2Grpc } from '../support/grpc.js';
import { doubling, tensor } from '../support/v2.js';

const configFor = (backend, server) => ({ server, backends: { b: backend }, models: { m: { backend: 'b' } } });

test('several workers share the gRPC port', async () => {
  const fake = await startV2Grpc(doubling);
  const { grpcPort } = await serveCommand(['-c', saveConfig(configFor(fake.backend, { workers: 2, grpcPort: 0 }))]);
  const request = inferRequest([tensor('x', 'FP32', [1], [4])]);
  for (let connections = 0; connections < 6; connections++) {
    expect(inferTensors((await connect(grpcPort).call('ModelInfer', request)).reply)[0].data).toEqual([8]);
  }
  // Each worker has a connection of its own to the backend.
  expect(new Set(fake.inferences().map(({ peer }) => peer)).size).toBe(2);
});

test.each([
  [{}, 'false'],
  [{ grpcPort: 0 }, 'true'],
])('with the server settings %j, the gRPC libraries are loaded: %s', async (server, loaded) => {
  const { url } = await startV2Grpc(doubling);
  const config = configFor({ type: 'v2', url: url.replace('grpc', 'http') }, { port: 0, ...server });
  const script = `
    const { createGateway } = await import('./dist/index.js');
    const gateway = await createGateway(${JSON.stringify(config)});
    await gateway.listen();
    const { cache } = (await import('node:module')).createRequire(import.meta.url);
    console.log(Object.keys(cache).some((path) => path.includes('@grpc')));
    await gateway.close();`;
  expect((await run([process.execPath, '--input-type=module', '-e', script])).stdout.trim()).toBe(loaded);
});
