import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { parseConfig } from '../../src/config/parse.js';
import { GatewayServer } from '../../src/server/gateway.js';
import { client } from './http.js';

/** The checkout, from which relative paths in test configs start. */
export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** A gateway in this process, on a free loopback port. The caller closes it. */
export async function openGateway(config, options = {}) {
  const settingsOf = (own) => parseConfig({ ...own, server: { port: 0, ...own.server } }, ROOT);
  const logs = [];
  const logStream = { write: (line) => logs.push(JSON.parse(line)) };
  const server = await GatewayServer.open(settingsOf(config), { logStream, ...options });
  const addresses = await server.listen();
  const http = client(addresses.url);
  return {
    ...addresses,
    ...http,
    server,
    logs,
    reload: (next) => server.reload(settingsOf(next)),
    async close() {
      await http.close();
      await server.close();
    },
  };
}

/** The same, closed when the current test ends. */
export async function startGateway(config, options = {}) {
  const gateway = await openGateway(config, options);
  onTestFinished(gateway.close);
  return gateway;
}

/** A gateway with one model, `m`, on one backend. */
export function startModel(backend, model = {}, rest = {}) {
  return startGateway({ backends: { b: backend }, models: { m: { backend: 'b', ...model } }, ...rest });
}
