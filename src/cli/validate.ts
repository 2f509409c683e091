import { loadConfig } from '../config/load.js';
import { GatewayServer } from '../server/gateway.js';

/** Builds everything that `serve` would, models and certificates included, but opens no port and calls no backend. */
export async function validate(file: string): Promise<void> {
  const { settings, locate } = loadConfig(file);
  const server = await GatewayServer.open(settings, { resolve: async () => [] }).catch((error: unknown) => {
    throw locate(error);
  });
  await server.close();
  console.log(`${file} is valid: ${Object.keys(settings.models).join(', ')}`);
}
