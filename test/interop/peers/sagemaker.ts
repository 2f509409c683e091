import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { environment, PEERS_DIR } from './environment.js';
import { HOST, type Peer, startPeer } from './process.js';

/** The server takes no port above 32767, where the system's free ones are. */
async function lowPorts(): Promise<{ inference: number; management: number }> {
  const free: number[] = [];
  for (let port = 20_000 + (process.pid % 10_000); free.length < 2; port++) {
    const server = createServer().listen(port, HOST);
    if (await once(server, 'listening').catch(() => false)) free.push(port);
    await new Promise((resolve) => server.close(resolve));
  }
  return { inference: free[0]!, management: free[1]! };
}

/** What runs inside AWS's framework containers: the inference toolkit on Multi Model Server, here with a mirror. */
export async function startSagemaker(): Promise<Peer> {
  const env = await environment('sagemaker');
  const ports = await lowPorts();
  const url = `http://${HOST}:${ports.inference}`;
  return startPeer({
    name: 'sagemaker',
    version: env.version('sagemaker-inference'),
    port: ports.inference,
    async prepare(dir) {
      await mkdir(join(dir, 'store/model'), { recursive: true });
      const properties = {
        inference_address: url,
        management_address: `http://${HOST}:${ports.management}`,
        // As the toolkit starts it: the model's path is taken from the store's.
        model_store: '/',
        load_models: `model=${join(dir, 'store/model')}`,
        default_service_handler: `${join(PEERS_DIR, 'python/sagemaker_mirror.py')}:handle`,
        default_workers_per_model: 1,
        decode_input_request: false,
      };
      await writeFile(
        join(dir, 'config.properties'),
        Object.entries(properties)
          .map(([key, value]) => `${key}=${value}\n`)
          .join(''),
      );
      const command = [env.bin('multi-model-server'), '--start', '--foreground', '--mms-config=config.properties'];
      return { command, env: { ...env.variables, TEMP: dir, SAGEMAKER_BASE_DIR: dir } };
    },
    async ready() {
      const reply = await fetch(`${url}/invocations`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: '[1]',
      });
      await reply.arrayBuffer();
      return reply.ok;
    },
  });
}
