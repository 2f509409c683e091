import { join } from 'node:path';
import { environment, PEERS_DIR } from './environment.js';
import { buildModels, type ForestExpected, readExpected } from './models.js';
import { freePorts, HOST, type Peer, startPeer } from './process.js';

/** The KServe Python server, with `forest` and `echo` over V1 and V2. */
export async function startKserve(): Promise<Peer & { grpcUrl: string; expected: ForestExpected }> {
  const env = await environment('kserve');
  const built = await buildModels('kserve', 'iris.py');
  const ports = await freePorts('http', 'grpc');
  const script = join(PEERS_DIR, 'python/serve_kserve.py');
  const peer = await startPeer({
    name: 'kserve',
    version: env.version('kserve'),
    port: ports.http,
    ready: ['/v1/models/forest', '/v1/models/echo'],
    prepare: () => ({
      command: [env.bin('python'), script, `--http_port=${ports.http}`, `--grpc_port=${ports.grpc}`],
      env: env.variables,
    }),
  });
  return { ...peer, grpcUrl: `${HOST}:${ports.grpc}`, expected: await readExpected(built) };
}
