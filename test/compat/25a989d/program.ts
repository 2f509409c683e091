// A program written against this release's exports. It is only compiled.
import { type Addresses, type Config, ConfigError, createGateway, type Gateway, type GatewayOptions } from 'tensorgate';

const type = 'seldon' as 'v2' | 'seldon' | 'tfserving-grpc';
const config: Config = {
  server: { port: 0, maxBodySize: '1MiB' },
  backends: {
    local: { type: 'onnx', path: 'iris.onnx', intraOpThreads: 1 },
    remote: { type, url: ['http://127.0.0.1:1'], headers: { a: 'b' } },
    mlflow: { type: 'mlflow1', url: 'http://127.0.0.1:1', mlmodel: 'MLmodel' },
    torch: { type: 'torchserve', url: 'http://127.0.0.1:1', envelope: 'json' },
    // @ts-expect-error The key is MLflow's.
    wrong: { type: 'v2', url: 'http://127.0.0.1:1', mlmodel: 'MLmodel' },
  },
  models: { iris: { backend: 'local', batching: { maxRows: 8 }, inputs: [{ name: 'X', columns: 'as-sent' }] } },
  mounts: [{ protocol: 'alibi-detect', model: 'iris' }],
};
const options: GatewayOptions = { baseDir: '.', logStream: { write: (line: string) => line } };

try {
  const gateway: Gateway = await createGateway(config, options);
  const { url, port, grpcPort, mountPorts }: Addresses = await gateway.listen();
  const response: Response = await gateway.fetch(new URL(url), { method: 'GET' });
  console.log(response.status, port + (grpcPort ?? 0) + (mountPorts[0] ?? 0));
  await gateway.reload(config);
  await gateway.close();
} catch (error) {
  if (error instanceof ConfigError) {
    for (const { path, message, position, atKey } of error.problems) console.log(path.join(), message, position, atKey);
  }
}
