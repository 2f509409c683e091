import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Config } from '../../src/config/schema.js';
import { VERSION } from '../../src/core/version.js';
import { run } from '../../test/interop/peers/environment.js';
import { freePorts, type Peer, startPeer } from '../../test/interop/peers/index.js';

import { releasedProgram } from './release.js';

const fromHere = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

type Model = Config['models'][string];

interface GatewayOptions {
  readonly grpcPort?: number;
  readonly nodeFlags?: string[];
  /** The release's build in place of this checkout's. */
  readonly released?: boolean;
  readonly mounts?: Config['mounts'];
  readonly auth?: Config['auth'];
  /** For the models that name another backend. */
  readonly backends?: Config['backends'];
}

export interface Gateway extends Peer {
  readonly isGateway: true;
  /** Rewrites its config with these keys on every model, for it to reload. */
  change(keys: Model): Promise<void>;
}

/** The built gateway as a process of its own, with its models on one backend. */
export async function startGateway(
  backend: Config['backends'][string],
  models: Record<string, Model>,
  { grpcPort, nodeFlags = [], released = false, mounts, auth, backends }: GatewayOptions = {},
): Promise<Gateway> {
  let path = '';
  const { port } = await freePorts('port');
  const program = released ? await releasedProgram() : fromHere('../../dist/cli/main.js');
  const save = (keys: Model): Promise<void> => {
    const own = Object.entries(models).map(([name, model]) => [name, { backend: 'backend', ...model, ...keys }]);
    const config: Config = {
      server: { port, grpcPort },
      backends: { backend, ...backends },
      mounts,
      auth,
      models: Object.fromEntries(own),
    };
    return writeFile(path, JSON.stringify(config));
  };
  const peer = await startPeer({
    name: 'tensorgate',
    version: VERSION,
    port,
    ready: auth ? ['/v2/health/ready'] : Object.keys(models).map((name) => `/v2/models/${name}/ready`),
    async prepare(dir) {
      path = join(dir, 'gateway.yaml');
      await save({});
      const flags = [...nodeFlags, ...(process.env.BENCH_NODE_FLAGS?.split(' ') ?? [])];
      return { command: [process.execPath, ...flags, program, 'serve', '-c', path] };
    },
  });
  return { ...peer, isGateway: true, change: save };
}

export async function startFake(mode: 'json' | 'binary' = 'json', at?: number): Promise<Peer> {
  const port = at ?? (await freePorts('port')).port;
  const command = [
    process.execPath,
    '--import',
    import.meta.resolve('tsx'),
    fromHere('fake-backend.ts'),
    `${port}`,
    mode,
  ];
  return startPeer({ name: 'fake', version: process.version, port, ready: ['/v2'], prepare: () => ({ command }) });
}

/** One process, like the gateway, that keeps its connections on both sides and logs nothing. */
const nginxConfig = (port: number, upstream: string): string => `
daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 1024; }
http {
  access_log off;
  ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`).join(' ')}
  keepalive_requests 100000000;
  upstream backend { server ${upstream}; keepalive 128; keepalive_requests 100000000; }
  server {
    listen 127.0.0.1:${port};
    location / { proxy_pass http://backend; proxy_http_version 1.1; proxy_set_header Connection ""; }
  }
}`;

export async function startNginx(backend: Peer): Promise<Peer> {
  const { port } = await freePorts('port');
  return startPeer({
    name: 'nginx',
    version: (await run('sh', ['-c', 'nginx -v 2>&1'])).trim().split('/')[1]!,
    port,
    ready: ['/v2'],
    async prepare(dir) {
      await writeFile(join(dir, 'nginx.conf'), nginxConfig(port, new URL(backend.url).host));
      return { command: ['nginx', '-p', dir, '-c', 'nginx.conf', '-e', 'stderr'] };
    },
  });
}

export async function startRelay(backend: Peer): Promise<Peer & { isGateway: true }> {
  const { port } = await freePorts('port');
  const command = [process.execPath, fromHere('relay.mjs'), `${port}`, backend.url];
  const peer = await startPeer({
    name: 'relay',
    version: process.version,
    port,
    ready: ['/v2'],
    prepare: () => ({ command }),
  });
  // It needs the same warm-up.
  return { ...peer, isGateway: true };
}
