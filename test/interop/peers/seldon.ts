import { join } from 'node:path';
import { environment, PEERS_DIR } from './environment.js';
import { buildModels, type ForestExpected, readExpected } from './models.js';
import { freePorts, type Peer, startPeer } from './process.js';

const CLASSES = { forest: 'seldon_models.Forest', echo: 'seldon_models.Echo', mirror: 'seldon_models.Mirror' };

/** The Seldon Core v1 Python microservice, over REST. It holds one model. */
export async function startSeldon(
  model: keyof typeof CLASSES = 'forest',
): Promise<Peer & { expected: ForestExpected }> {
  const env = await environment('seldon');
  const built = await buildModels('seldon', 'iris.py');
  const ports = await freePorts('http', 'metrics');
  const script = join(PEERS_DIR, 'python/serve_seldon.py');
  const args = [`--http-port=${ports.http}`, `--metrics-port=${ports.metrics}`, '--grpc-workers=0'];
  const peer = await startPeer({
    name: 'seldon',
    version: env.version('seldon-core'),
    port: ports.http,
    ready: ['/health/ping'],
    prepare: () => ({ command: [env.bin('python'), script, CLASSES[model], ...args], env: env.variables }),
  });
  return { ...peer, expected: await readExpected(built) };
}
