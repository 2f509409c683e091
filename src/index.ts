import { parseConfig } from './config/parse.js';
import type { Config } from './config/schema.js';
import { type Addresses, GatewayServer } from './server/gateway.js';

export { ConfigError } from './config/problems.js';
export type {
  ModuleContext,
  ModuleData,
  ModuleFunction,
  ModuleSpec,
  ModuleTensor,
  ModuleValue,
} from './protocols/shared/module-api.js';
export type { Addresses, Config };

export interface GatewayOptions {
  /** Where the config's relative paths start. The default is the working directory. */
  readonly baseDir?: string;
  /** Gets the log's JSON lines, in place of stderr. */
  readonly logStream?: { write(line: string): void };
}

export interface Gateway {
  /** Answers a request in this process, with no port open. It takes what the global `fetch` takes, or just a path. */
  fetch(input: Request | URL | string, init?: RequestInit): Promise<Response>;
  /** Opens the ports that the config names. */
  listen(): Promise<Addresses>;
  /** Serves another config without losing a request. If that has problems, it rejects and nothing changes. */
  reload(config: Config): Promise<void>;
  /** Finishes what is in flight, then closes the ports and the backends. */
  close(): Promise<void>;
}

/**
 * Builds a gateway from a config: what the YAML file would hold, as an object. It rejects with a `ConfigError`
 * that lists every problem.
 *
 * @example
 * const gateway = await createGateway({
 *   backends: { local: { type: 'onnx', path: 'iris.onnx' } },
 *   models: { iris: { backend: 'local', batching: true } },
 * });
 * const { url } = await gateway.listen();
 */
export async function createGateway(config: Config, options: GatewayOptions = {}): Promise<Gateway> {
  const { baseDir = process.cwd(), logStream } = options;
  const server = await GatewayServer.open(parseConfig(config, baseDir), { logStream });
  return {
    async fetch(input, init) {
      const signal = init?.signal ?? (input instanceof Request ? input.signal : undefined);
      signal?.throwIfAborted();
      const response = await server.app.request(input, init);
      // An abort ends the call at once, with an answer that is only for the log.
      signal?.throwIfAborted();
      return response;
    },
    listen: () => server.listen(),
    reload: async (next) => void (await server.reload(parseConfig(next, baseDir))),
    close: () => server.close(),
  };
}
