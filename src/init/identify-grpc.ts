import type { Server } from './server.js';

export async function identifyGrpc(url: string): Promise<Server> {
  throw new Error(`${url}: gRPC servers cannot be identified yet; give the server's HTTP URL`);
}
