import { endpointsOf } from '../../backends/endpoint.js';
import { GrpcClient } from '../../backends/grpc/client.js';
import { toMetadata } from '../../codecs/grpc/metadata.js';
import type { RemoteSettings } from '../../config/backend-schema.js';
import { backendSchema } from '../../config/backend-schema.js';
import { systemClock } from '../../core/clock.js';
import { GatewayError } from '../../core/errors.js';
import { backendTypesOver, titlesOver } from '../../protocols/derived.js';
import type { Ask } from '../../protocols/grpc.js';
import type { Server } from './server.js';
import { inTurn } from './server.js';

export async function identifyGrpc(url: string, headers: Readonly<Record<string, string>> = {}): Promise<Server> {
  const types = inTurn(backendTypesOver('grpc'));
  const settings = backendSchema.parse({ type: types[0]!.type, url }) as RemoteSettings;
  const endpoint = endpointsOf(settings)[0]!;
  const client = new GrpcClient(endpoint, endpoint.url.host, systemClock);

  /** Only a refusal of the question itself stays a GatewayError, for the protocol to judge. */
  const ask: Ask = async ({ path, request, response }, question) => {
    try {
      return response.decode(
        await client.ask(path, request.encode(question), toMetadata(headers, 'refuse'), settings.maxReplySize),
      );
    } catch (error) {
      if (!(error instanceof GatewayError)) throw error;
      if (error.status === 401 || error.status === 403) {
        throw new Error(`${url} wants credentials, or others; give them with --header`);
      }
      throw error.retryable || error.code === 'deadline' ? new Error(`${url}: ${error.message}`) : error;
    }
  };

  try {
    for (const { type, recognition } of types) {
      const finding = await recognition.recognise(ask);
      if (finding) return { type, url, ...finding };
    }
    throw new Error(`${url} speaks gRPC, but none of ${titlesOver('grpc').join(', ')}; give the server's HTTP URL`);
  } finally {
    await client.close();
  }
}
