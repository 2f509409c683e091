import { loadConfig } from '../config/load.js';
import { GatewayServer } from '../server/gateway.js';

export async function serve(file: string): Promise<void> {
  const { settings, locate } = loadConfig(file);
  const server = await GatewayServer.open(settings).catch((error: unknown) => {
    throw locate(error);
  });
  const addresses = await server.listen();
  server.runtime.env.log.info(addresses, 'listening');
  process.on('SIGTERM', () => void server.close().then(() => process.exit(0)));
}
